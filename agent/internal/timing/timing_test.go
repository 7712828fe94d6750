package timing

import (
	"context"
	"errors"
	"testing"
	"time"

	"podagent/agent/container"
)

func TestOnlyFaultsOfTheRuntimeCountAsErrors(t *testing.T) {
	live := t.Context()
	cancelled, cancel := context.WithCancel(live)
	cancel()
	late, cancel := context.WithDeadline(live, time.Unix(0, 0))
	defer cancel()
	for name, c := range map[string]struct {
		ctx    context.Context
		op     operation
		err    error
		failed uint64
	}{
		"success":                      {live, opRunPod, nil, 0},
		"an image that is not here":    {live, opImageStatus, container.ErrNotFound, 0},
		"an image that is nowhere":     {live, opPullImage, container.ErrNotFound, 1},
		"a command that fails":         {live, opExec, &container.ExitError{Code: 1}, 0},
		"a command that is slow":       {late, opExec, context.DeadlineExceeded, 0},
		"a runtime that is slow":       {late, opExec, container.ErrUnavailable, 1},
		"a pull that is not needed":    {cancelled, opPullImage, context.Canceled, 0},
		"a listing that goes wrong":    {live, opListPods, errors.New("broken"), 1},
		"a container that has stopped": {live, opAttach, container.ErrNotRunning, 0},
	} {
		var r Recorder
		r.record(c.ctx, c.op, time.Now(), &c.err)
		if ended, failed := r.calls[c.op].ended.Load(), r.calls[c.op].failed.Load(); ended != 1 || failed != c.failed {
			t.Errorf("%s: %d calls and %d errors, want 1 and %d", name, ended, failed, c.failed)
		}
	}
}

func TestWrapperResumesOnlyIfTheRuntimeDoes(t *testing.T) {
	type resuming struct {
		container.Runtime
		container.Resumer
	}
	var r Recorder
	_, plain := r.Wrap(struct{ container.Runtime }{}).(container.Resumer)
	_, able := r.Wrap(resuming{}).(container.Resumer)
	if plain || !able {
		t.Errorf("resumes: %t for a runtime that cannot, %t for one that can", plain, able)
	}
}
