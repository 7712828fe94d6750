package contract

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/internal/testkit"
)

const (
	// patience turns a call that hangs into a failure.
	patience = 3 * time.Minute
	// missingProgram is in no image.
	missingProgram = "/no-such-program"
)

// suite is one case's harness, with shorthands that end the test on an error.
type suite struct {
	*testing.T
	Harness
	ctx context.Context
}

func newSuite(t *testing.T, harness Harness) *suite {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return &suite{T: t, Harness: harness, ctx: ctx}
}

// asOther returns the suite with the second agent's runtime under test.
func (s *suite) asOther() *suite {
	other := *s
	other.Runtime, other.Other = s.Other, s.Runtime
	return &other
}

// pod is a running sandbox.
type pod struct {
	container.PodIdentity
	sandbox container.ID
	shared  container.Namespaces
}

func sandboxConfig(name string, ports ...container.PortMapping) container.SandboxConfig {
	return container.SandboxConfig{
		Pod:      container.PodIdentity{UID: types.UID("uid-" + name), Namespace: "contract", Name: name + ".with.dots", Source: "api"},
		Meta:     container.Meta{Name: container.SandboxName, Hash: "5a4d", Attempt: 2},
		Hostname: name,
		Ports:    ports,
	}
}

func (s *suite) runPod(name string, ports ...container.PortMapping) pod {
	s.Helper()
	return s.runSandbox(sandboxConfig(name, ports...))
}

func (s *suite) runSandbox(config container.SandboxConfig) pod {
	s.Helper()
	id, err := s.Runtime.RunPod(s.ctx, config)
	s.must(err)
	return pod{config.Pod, id, config.Namespaces}
}

func (s *suite) config(in pod, args ...string) container.Config {
	s.Helper()
	image, err := s.Runtime.ImageStatus(s.ctx, s.Image)
	s.must(err)
	return container.Config{
		Pod:        in.PodIdentity,
		Meta:       container.Meta{Name: "app", Hash: "c0ffee", Image: s.Image},
		ImageID:    image.ID,
		Args:       args,
		Namespaces: in.shared,
	}
}

func (s *suite) create(in pod, config container.Config) container.ID {
	s.Helper()
	id, err := s.Runtime.CreateContainer(s.ctx, in.sandbox, config)
	s.must(err)
	return id
}

func (s *suite) start(in pod, config container.Config) container.ID {
	s.Helper()
	id := s.create(in, config)
	s.must(s.Runtime.StartContainer(s.ctx, id))
	return id
}

// run starts the demo program.
func (s *suite) run(in pod, args ...string) container.ID {
	s.Helper()
	return s.start(in, s.config(in, args...))
}

// runReady runs the demo program for ever, and waits until it is past args.
func (s *suite) runReady(in pod, args ...string) container.ID {
	s.Helper()
	if len(args) > 0 {
		args = append(args, "--")
	}
	id := s.run(in, append(args, "echo", "ready", "--", "sleep")...)
	s.awaitLog(id, "ready\n")
	return id
}

func (s *suite) awaitLog(id container.ID, lastLine string) {
	s.Helper()
	testkit.Eventually(s, "the log ends in "+lastLine, func() bool { return s.logs(id, container.LogOptions{Tail: new(1)}) == lastLine })
}

// output runs a container to its end, and returns its log.
func (s *suite) output(in pod, config container.Config) string {
	s.Helper()
	return s.logs(s.awaitExit(s.start(in, config)).ID, container.LogOptions{})
}

// exec runs a line of the demo program's commands, which must succeed.
func (s *suite) exec(id container.ID, line string) string {
	s.Helper()
	output, err := s.Runtime.Exec(s.ctx, id, strings.Fields("/demo "+line), 1<<20)
	if err != nil {
		s.Fatalf("%s: %v: %s", line, err, output)
	}
	return string(output)
}

func (s *suite) status(id container.ID) container.Status {
	s.Helper()
	status, err := s.Runtime.ContainerStatus(s.ctx, id)
	s.must(err)
	return status
}

func (s *suite) sandboxStatus(id container.ID) container.SandboxStatus {
	s.Helper()
	status, err := s.Runtime.SandboxStatus(s.ctx, id)
	s.must(err)
	return status
}

func (s *suite) awaitExit(id container.ID) container.Status {
	s.Helper()
	testkit.Eventually(s, "the container exits", func() bool { return s.status(id).State == container.StateExited })
	return s.status(id)
}

func (s *suite) logs(id container.ID, options container.LogOptions) string {
	s.Helper()
	stream, err := s.Runtime.Logs(s.ctx, id, options)
	s.must(err)
	defer stream.Close()
	text, err := io.ReadAll(stream)
	s.must(err)
	return string(text)
}

func (s *suite) neighbour(id container.ID) (container.Neighbour, bool) {
	s.Helper()
	all, err := s.Runtime.ListAllContainers(s.ctx)
	s.must(err)
	for _, neighbour := range all {
		if neighbour.ID == id {
			return neighbour, true
		}
	}
	return container.Neighbour{}, false
}

func (s *suite) wantPods(uid types.UID, want ...container.Pod) {
	s.Helper()
	got, err := s.Runtime.ListPods(s.ctx, uid)
	s.must(err)
	s.equal("pods", got, want,
		cmpopts.SortSlices(func(a, b container.Pod) bool { return a.UID < b.UID }),
		cmpopts.SortSlices(func(a, b container.Summary) bool { return a.ID < b.ID }))
}

// listed is the entry for a pod whose sandbox runs.
func (p pod) listed(containers ...container.Summary) container.Pod {
	return container.Pod{PodIdentity: p.PodIdentity, Sandboxes: []container.Summary{running(p.sandbox)}, Containers: containers}
}

func running(id container.ID) container.Summary {
	return container.Summary{ID: id, State: container.StateRunning}
}

func exited(id container.ID) container.Summary {
	return container.Summary{ID: id, State: container.StateExited}
}

func (s *suite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *suite) equal(what string, got, want any, options ...cmp.Option) {
	s.Helper()
	if diff := cmp.Diff(want, got, append(options, cmpopts.EquateEmpty())...); diff != "" {
		s.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (s *suite) wantError(what string, got, want error) {
	s.Helper()
	if !errors.Is(got, want) {
		s.Errorf("%s: got error %v, want %v", what, got, want)
	}
}

func (s *suite) wantText(what, got, part string) {
	s.Helper()
	if !strings.Contains(got, part) {
		s.Errorf("%s: %q lacks %q", what, got, part)
	}
}

func errorOf[T any](_ T, err error) error { return err }
