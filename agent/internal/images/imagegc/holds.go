package imagegc

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"podagent/agent/container"
	"podagent/agent/internal/reason"
	"podagent/internal/common/backoff"
	"podagent/internal/runtimes/capabilities"
)

// Hold keeps the runtime's holds on exactly the needed images, until ctx ends.
// It looks when pinned is raised, and every period for what nobody tells of.
func (c *Collector) Hold(ctx context.Context, holder capabilities.ImageHolder, pinned <-chan struct{}) {
	var settled []string
	for alarm, failures := time.After(firstRetry), 0; ; {
		raised := false
		select {
		case <-ctx.Done():
			return
		case <-pinned:
			raised = true
		case <-alarm:
		}
		refs, unknown := c.Needed()
		ids := slices.DeleteFunc(refs, func(ref string) bool { return !strings.HasPrefix(ref, "sha256:") })
		if raised && slices.Equal(ids, settled) {
			continue
		}
		var err error
		if len(ids) > 0 {
			err = holder.HoldImages(ctx, ids)
		}
		if unknown == nil {
			err = errors.Join(err, holder.ReleaseImages(ctx, ids))
		}
		if settled = ids; err == nil && unknown == nil {
			alarm, failures = time.After(period), 0
			continue
		}
		if err != nil && ctx.Err() == nil && !errors.Is(err, container.ErrUnavailable) {
			c.Events.Warningf(reason.ImageHoldFailed, "%v", err)
		}
		failures++
		alarm = time.After(backoff.Delay(failures, firstRetry, period))
	}
}
