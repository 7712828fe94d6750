package critools

import (
	"context"
	"os"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"podagent/agent/container"
	"podagent/critools/internal/logfile"
	"podagent/internal/testkit"
)

// creator makes a sandbox or a container, and lists those of its kind.
type creator struct {
	*fakeCRI
	method string
	create func(context.Context) (container.ID, error)
	listed func() []container.Summary
}

func eachCreator(t *testing.T, test func(*testing.T, creator)) {
	t.Parallel()
	pod := func(t *testing.T, r *Runtime) container.Pod {
		return append(must(r.ListPods(t.Context(), ""))(t), container.Pod{})[0]
	}
	t.Run("sandbox", func(t *testing.T) {
		f, r := startFake(t, Options{})
		test(t, creator{f, "RunPodSandbox",
			func(ctx context.Context) (container.ID, error) { return r.RunPod(ctx, webConfig()) },
			func() []container.Summary { return pod(t, r).Sandboxes }})
	})
	t.Run("container", func(t *testing.T) {
		f, r := startFake(t, Options{})
		sandbox := must(r.RunPod(t.Context(), webConfig()))(t)
		test(t, creator{f, "CreateContainer",
			func(ctx context.Context) (container.ID, error) { return r.CreateContainer(ctx, sandbox, appConfig()) },
			func() []container.Summary { return pod(t, r).Containers }})
	})
}

func (c creator) wantOnly(t *testing.T, id container.ID) {
	t.Helper()
	if all := c.listed(); len(all) != 1 || all[0].ID != id {
		t.Errorf("the runtime holds %v, want only %s", all, id)
	}
}

func TestCreateWhoseReplyIsLost(t *testing.T) {
	eachCreator(t, func(t *testing.T, c creator) {
		c.on(c.method, loseReply)
		c.wantOnly(t, must(c.create(t.Context()))(t))
	})
}

func TestCreateThatFinishesLate(t *testing.T) {
	eachCreator(t, func(t *testing.T, c creator) {
		reserved, finish := make(chan struct{}), make(chan struct{})
		c.edit(func() { c.building = func() { close(reserved); <-finish } })
		c.on(c.method, func(ctx context.Context, serve func() error) error {
			go func() { _ = serve() }()
			<-reserved
			return refuse(codes.DeadlineExceeded, "too slow")(ctx, nil)
		})
		wantError(t, failure(c.create(t.Context())), container.ErrUnavailable, "too slow")
		c.on(c.method, nil)
		wantError(t, failure(c.create(t.Context())), nil, "is reserved")
		close(finish)
		testkit.Eventually(t, "it finishes", func() bool { return len(c.listed()) > 0 })
		c.wantOnly(t, must(c.create(t.Context()))(t))
	})
}

func TestCreateAfterARefusal(t *testing.T) {
	eachCreator(t, func(t *testing.T, c creator) {
		c.on(c.method, refuse(codes.Internal, "no room"))
		wantError(t, failure(c.create(t.Context())), nil, "no room")
		c.on(c.method, nil)
		c.wantOnly(t, must(c.create(t.Context()))(t))
	})
}

func TestCreateWhoseCallerLeavesIsUndone(t *testing.T) {
	eachCreator(t, func(t *testing.T, c creator) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		c.edit(func() { c.building = cancel })
		wantError(t, failure(c.create(ctx)), context.Canceled, "")
		if left := c.listed(); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
	})
}

func runApp(t *testing.T, r *Runtime) container.ID {
	t.Helper()
	id := must(r.CreateContainer(t.Context(), must(r.RunPod(t.Context(), webConfig()))(t), appConfig()))(t)
	check(t, r.StartContainer(t.Context(), id))
	return id
}

func TestOtherLostRepliesLeaveNothing(t *testing.T) {
	f, r := startFake(t, Options{})
	for _, method := range []string{"StartContainer", "StopContainer", "RemoveContainer", "RemovePodSandbox"} {
		f.on(method, loseReply)
	}
	id, dir := runApp(t, r), logDir(r.options.Owner, web.UID)
	sandbox := must(r.ContainerStatus(t.Context(), id))(t).Sandbox
	check(t, r.KillContainer(t.Context(), id, time.Second))

	f.on("ListContainers", refuse(codes.Internal, "no list"))
	r.sweepLogs(t.Context(), web.UID)
	f.on("ListContainers", nil)
	r.sweepLogs(t.Context(), web.UID)
	if logs := logfile.In(dir); len(logs) != 1 {
		t.Errorf("logs of an exited container: %v", logs)
	}
	check(t, r.RemoveContainer(t.Context(), id))
	if logs := logfile.In(dir); len(logs) > 0 {
		t.Errorf("logs of a removed container: %v", logs)
	}
	check(t, r.RemovePod(t.Context(), sandbox))
	wantError(t, failure(os.Stat(dir)), os.ErrNotExist, "")
}
