package timing

import (
	"context"
	"errors"
	"reflect"
	"slices"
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
		op     string
		err    error
		failed uint64
	}{
		"success":                      {live, "run_podsandbox", nil, 0},
		"an image that is not here":    {live, "image_status", container.ErrNotFound, 0},
		"an image that is nowhere":     {live, "pull_image", container.ErrNotFound, 1},
		"a command that fails":         {live, "exec_sync", &container.ExitError{Code: 1}, 0},
		"a command that is slow":       {late, "exec_sync", context.DeadlineExceeded, 0},
		"a runtime that is slow":       {late, "exec_sync", container.ErrUnavailable, 1},
		"a pull that is not needed":    {cancelled, "pull_image", context.Canceled, 0},
		"a listing that goes wrong":    {live, "list_containers", errors.New("broken"), 1},
		"a container that has stopped": {live, "attach", container.ErrNotRunning, 0},
	} {
		var r Recorder
		r.record(c.ctx, c.op, time.Now(), &c.err)
		calls := &r.calls[slices.IndexFunc(operations[:], func(op operation) bool { return op.name == c.op })]
		if ended, failed := calls.ended.Load(), calls.failed.Load(); ended != 1 || failed != c.failed {
			t.Errorf("%s: %d calls and %d errors, want 1 and %d", name, ended, failed, c.failed)
		}
	}
}

func TestEachMethodIsAnOperationOfItsOwn(t *testing.T) {
	var r Recorder
	wrapped := reflect.ValueOf(timedResumer{timed: timed{recorder: &r}})
	for _, method := range wrapped.Methods() {
		arguments := []reflect.Value{reflect.ValueOf(t.Context())}
		for i := 1; i < method.Type().NumIn(); i++ {
			arguments = append(arguments, reflect.Zero(method.Type().In(i)))
		}
		func() {
			// There is no runtime behind it, and a call that panics has ended too.
			defer func() { _ = recover() }()
			method.Call(arguments)
		}()
	}
	for i, op := range operations {
		if ended := r.calls[i].ended.Load(); ended != 1 {
			t.Errorf("%s was counted %d times", op.name, ended)
		}
	}
	if wrapped.NumMethod() != len(operations) {
		t.Errorf("%d methods have %d operations", wrapped.NumMethod(), len(operations))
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
