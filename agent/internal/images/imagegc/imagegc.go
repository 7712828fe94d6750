// Package imagegc makes room on a filling disk by removing images that the
// agent itself pulled and that nothing needs any more.
package imagegc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/distribution/reference"

	"podagent/agent/container"
	"podagent/agent/internal/events"
	"podagent/agent/internal/reason"
	"podagent/agent/internal/wakeup"
	"podagent/internal/common/backoff"
	"podagent/internal/host/statefile"
)

const (
	period = 5 * time.Minute
	// grace covers the way from finding an image to showing that a pod has pinned it.
	grace      = 2 * time.Minute
	firstRetry = time.Second
	// quietFailures are left unreported: an agent that has just started knows too little.
	quietFailures = 5
)

// Config holds a collector's settings.
type Config struct {
	RootDir string
	Runtime container.Runtime
	Events  events.Subject
	// From High percent of the disk, images are removed down to Low. A High of
	// 0 or 100 removes none, though pulls are still noted.
	High, Low int
	// Needed returns the references and IDs of the images to keep, or why they are not all known.
	Needed func() ([]string, error)
}

// Collector is safe for concurrent use.
type Collector struct {
	Config
	ledger *ledger
	pulls  wakeup.Signal

	mu       sync.Mutex
	removing removal
	removals int
}

// New loads the record of pulled images. It fails only on one from a newer release.
func New(config Config) (*Collector, error) {
	ledger, err := openLedger(filepath.Join(config.RootDir, ledgerName))
	if errors.Is(err, statefile.ErrNewer) {
		return nil, err
	} else if err != nil {
		config.Events.Warningf(reason.StateUnreadable, "the images pulled so far will never be removed: %v", err)
	}
	return &Collector{Config: config, ledger: ledger, pulls: wakeup.New()}, nil
}

// Run looks at the disk at the start, after each pull and every period, until ctx ends.
func (c *Collector) Run(ctx context.Context) {
	if c.High <= 0 || c.High >= 100 {
		return
	}
	for wait, failures := firstRetry, 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-c.pulls:
		case <-time.After(wait):
		}
		err := c.collect(ctx)
		c.save()
		if err == nil || ctx.Err() != nil {
			wait, failures = period, 0
			continue
		}
		if failures++; failures > quietFailures && !errors.Is(err, container.ErrUnavailable) {
			c.Events.Warningf(reason.ImageGCFailed, "no image is removed: %v", err)
		}
		wait = backoff.Delay(failures, firstRetry, period)
	}
}

func (c *Collector) save() {
	if err := c.ledger.save(); err != nil {
		c.Events.Warningf(reason.StateUnsaved, "cannot save the record of pulled images: %v", err)
	}
}

func (c *Collector) collect(ctx context.Context) error {
	if err := c.review(ctx); err != nil {
		return err
	}
	disk, err := c.Runtime.ImageDisk(ctx)
	if err != nil {
		return fmt.Errorf("%w; -image_gc_high_threshold=100 turns collection off", err)
	}
	if disk.Percent() < float64(c.High) {
		return nil
	}
	return c.makeRoom(ctx, disk)
}

// review keeps the ledger true, and notes which of its images are in use.
func (c *Collector) review(ctx context.Context) error {
	if len(c.ledger.snapshot()) == 0 {
		return nil
	}
	began := time.Now()
	listing, err := c.Runtime.ListImages(ctx)
	if err != nil {
		return err
	}
	c.ledger.prune(listing, began)
	// What is not known yet only makes the order less exact.
	refs, _ := c.Needed()
	needed := map[string]bool{}
	for _, ref := range refs {
		needed[ref], needed[canonical(ref)] = true, true
	}
	for _, image := range listing {
		if needed[image.ID] || slices.ContainsFunc(image.Tags, func(tag string) bool { return needed[canonical(tag)] }) {
			c.ledger.markUsed(image.ID)
		} else {
			c.ledger.markUnused(image.ID)
		}
	}
	return nil
}

// makeRoom measures again after each removal, since images share layers.
func (c *Collector) makeRoom(ctx context.Context, disk container.Disk) error {
	images, resolved, refusal := c.ledger.snapshot(), map[string]string{}, ""
	for _, id := range slices.SortedFunc(maps.Keys(images), func(a, b string) int {
		return cmp.Or(images[a].Used.Compare(images[b].Used), cmp.Compare(a, b))
	}) {
		if disk.Percent() <= float64(c.Low) {
			break
		}
		if needed, err := c.needs(ctx, id, resolved); err != nil {
			return err
		} else if needed {
			c.ledger.markUsed(id)
			continue
		}
		switch removed, err := c.remove(ctx, id); {
		case ctx.Err() != nil, errors.Is(err, container.ErrUnavailable):
			return err
		case removed:
			c.Events.Normalf(reason.ImageRemoved, "removed the unused image %s (%.19s), as the disk was %.0f%% full", strings.Join(images[id].Names, ", "), id, disk.Percent())
			if disk, err = c.Runtime.ImageDisk(ctx); err != nil {
				return err
			}
		case err != nil && !errors.Is(err, container.ErrNotFound):
			refusal = cmp.Or(refusal, "; "+err.Error())
		}
	}
	if disk.Percent() > float64(c.Low) {
		c.Events.Warningf(reason.FreeDiskSpaceFailed, "the disk that holds the images is %.0f%% full and cannot be brought down to %d%%: "+
			"the remaining images are in use or were not pulled by the agent, so free some space by hand%s", disk.Percent(), c.Low, refusal)
	}
	return nil
}

// needs asks afresh what is declared. Only the runtime can say which image a
// reference means, and resolved keeps its answers for one pass.
func (c *Collector) needs(ctx context.Context, id string, resolved map[string]string) (bool, error) {
	refs, err := c.Needed()
	if err != nil || slices.Contains(refs, id) {
		return true, err
	}
	for _, ref := range refs {
		if _, err := reference.ParseAnyReference(ref); err != nil {
			continue
		}
		if _, asked := resolved[ref]; !asked {
			image, err := c.Runtime.ImageStatus(ctx, ref)
			if err != nil && !errors.Is(err, container.ErrNotFound) {
				return true, err
			}
			resolved[ref] = image.ID
		}
		if resolved[ref] == id {
			return true, nil
		}
	}
	return false, nil
}
