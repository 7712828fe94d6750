package critools

import (
	"context"
	"testing"

	"google.golang.org/grpc/codes"
)

func TestFailedTeardownOfTheNetworkIsRepeatedOnce(t *testing.T) {
	f, r := startFake(t, Options{})
	failing := refuse(codes.Unknown, `failed to destroy network for sandbox "1": plugin type="bridge" failed (delete): Chain 'CNI-1' does not exist`)
	sandbox := must(r.RunPod(t.Context(), webConfig()))(t)
	f.on("StopPodSandbox", failing)
	wantError(t, r.KillPod(t.Context(), sandbox), nil, "does not exist")

	for _, method := range []string{"StopPodSandbox", "RemovePodSandbox"} {
		f.on(method, func(ctx context.Context, serve func() error) error {
			f.on(method, nil)
			return failing(ctx, serve)
		})
	}
	check(t, r.KillPod(t.Context(), sandbox))
	check(t, r.RemovePod(t.Context(), sandbox))
	if left := must(r.ListPods(t.Context(), ""))(t); len(left) != 0 {
		t.Errorf("left: %+v", left)
	}
}
