package imagegc

import (
	"context"
	"errors"
	"time"

	"podagent/agent/container"
)

// removal is one that is under way.
type removal struct {
	id   string
	done chan struct{}
}

// Guarded returns the runtime through which pods must find and pull their
// images. It notes what is pulled, and never hands out an image that is going.
func (c *Collector) Guarded() container.Runtime { return guarded{c.Runtime, c} }

type guarded struct {
	container.Runtime
	collector *Collector
}

func (g guarded) ImageStatus(ctx context.Context, ref string) (container.Image, error) {
	for {
		ended := g.collector.removalsEnded()
		image, err := g.Runtime.ImageStatus(ctx, ref)
		if err != nil || g.collector.reserve(ctx, image.ID, ended) {
			return image, err
		}
		if ctx.Err() != nil {
			return container.Image{}, ctx.Err()
		}
	}
}

func (g guarded) PullImage(ctx context.Context, ref string, login *container.Login, progress func(container.PullProgress)) error {
	c := g.collector
	for {
		began, ended := time.Now(), c.removalsEnded()
		before, listErr := g.ListImages(ctx)
		if listErr == nil {
			c.ledger.prune(before, began)
		}
		if err := g.Runtime.PullImage(ctx, ref, login, progress); err != nil {
			return err
		}
		image, err := g.ImageStatus(ctx, ref)
		if errors.Is(err, container.ErrNotFound) && c.removalsEnded() != ended {
			// The pull found the image there, just as it was being removed.
			continue
		}
		if err == nil && listErr == nil {
			c.ledger.pulled(ref, image.ID, before)
		}
		c.save()
		c.pulls.Raise()
		return nil
	}
}

func (c *Collector) removalsEnded() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.removals
}

// reserve keeps an image for the grace period. It reports false, once the
// image is worth looking for again, if a removal may have overtaken the lookup.
func (c *Collector) reserve(ctx context.Context, id string, endedBefore int) bool {
	c.mu.Lock()
	going := c.removing
	if going.id != id {
		defer c.mu.Unlock()
		c.ledger.markLookedUp(id)
		return c.removals == endedBefore
	}
	c.mu.Unlock()
	select {
	case <-going.done:
	case <-ctx.Done():
	}
	return false
}

// remove reports false for an image that turns out to be reserved, or not the agent's.
func (c *Collector) remove(ctx context.Context, id string) (removed bool, err error) {
	// The tags are read anew, since earlier removals may have taken long.
	image, err := c.Runtime.ImageStatus(ctx, id)
	if err != nil {
		return false, err
	}
	c.mu.Lock()
	if !c.ledger.idle(image) {
		c.mu.Unlock()
		return false, nil
	}
	c.removing = removal{id, make(chan struct{})}
	c.mu.Unlock()

	if err = c.Runtime.RemoveImage(ctx, id); err == nil {
		c.ledger.drop(id)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.removing.done)
	c.removing, c.removals = removal{}, c.removals+1
	return err == nil, err
}
