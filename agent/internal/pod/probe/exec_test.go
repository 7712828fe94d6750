package probe

import (
	"context"
	"errors"
	"testing"

	"podagent/agent/container"
	"podagent/internal/common/errclass"
)

// lateRuntime ends no command in time.
type lateRuntime struct {
	container.Runtime
	execErr, statusErr error
}

func (r lateRuntime) Exec(context.Context, container.ID, []string, int) ([]byte, error) {
	return nil, r.execErr
}

func (r lateRuntime) ContainerStatus(context.Context, container.ID) (container.Status, error) {
	return container.Status{}, r.statusErr
}

func TestTimeoutCountsOnlyIfTheCommandIsLate(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	for name, test := range map[string]struct {
		runtime lateRuntime
		counts  bool
	}{
		"the command hangs":          {lateRuntime{execErr: ctx.Err()}, true},
		"the runtime hangs":          {lateRuntime{execErr: ctx.Err(), statusErr: container.ErrUnavailable}, false},
		"only its call for it hangs": {lateRuntime{execErr: errclass.Mark(container.ErrUnavailable, ctx.Err())}, false},
	} {
		err := (&Target{Runtime: test.runtime}).exec(ctx, []string{"check"})
		if err == nil || errors.Is(err, errInconclusive) == test.counts {
			t.Errorf("%s: %v; want it to count: %v", name, err, test.counts)
		}
	}
}
