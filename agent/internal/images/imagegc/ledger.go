package imagegc

import (
	"io/fs"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/distribution/reference"

	"podagent/agent/container"
	"podagent/internal/common/errclass"
	"podagent/internal/host/statefile"
)

const (
	ledgerName    = "images.json"
	ledgerVersion = 1
)

// owned is an image that the agent pulled, as it is stored.
type owned struct {
	// Names holds the references that it was pulled by.
	Names []string  `json:"names"`
	Used  time.Time `json:"used"`

	// lookedUp is when it was last handed to a pod, which may not show that yet.
	lookedUp time.Time
	// inUse is set from a use until the image is next found unneeded.
	inUse bool
}

func (o owned) hasForeignTag(image container.Image) bool {
	return slices.ContainsFunc(image.Tags, func(tag string) bool { return !slices.Contains(o.Names, canonical(tag)) })
}

// ledger knows which images are the agent's. In any doubt, one is not.
type ledger struct {
	path string

	mu     sync.Mutex
	images map[string]owned
	// changed is set by an image that is new, dropped or no longer in use.
	changed bool

	// saving orders the writes, which lookups need not wait for.
	saving sync.Mutex
}

// openLedger returns an empty ledger beside any error.
func openLedger(path string) (*ledger, error) {
	stored, err := statefile.Load[map[string]owned](path, ledgerVersion)
	l := &ledger{path: path, images: map[string]owned{}}
	for id, image := range stored {
		if now := time.Now(); image.Used.After(now) {
			image.Used = now
		}
		l.images[id] = image
	}
	return l, errclass.Ignore(fs.ErrNotExist, err)
}

func (l *ledger) save() error {
	l.saving.Lock()
	defer l.saving.Unlock()
	l.mu.Lock()
	if !l.changed {
		l.mu.Unlock()
		return nil
	}
	images := maps.Clone(l.images)
	l.changed = false
	l.mu.Unlock()

	err := statefile.Save(l.path, ledgerVersion, images)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.changed = l.changed || err != nil
	return err
}

func (l *ledger) snapshot() map[string]owned {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.images)
}

// pulled notes a pull of ref. An image that was there before does not become the agent's.
func (l *ledger) pulled(ref, id string, before []container.Image) {
	l.mu.Lock()
	defer l.mu.Unlock()
	image, ours := l.images[id]
	if !ours && slices.ContainsFunc(before, func(local container.Image) bool { return local.ID == id }) {
		return
	}
	if name := canonical(ref); !slices.Contains(image.Names, name) {
		image.Names, l.changed = append(slices.Clip(image.Names), name), true
	}
	image.Used, image.lookedUp, image.inUse = time.Now(), time.Now(), true
	l.images[id] = image
}

// prune drops what is gone or has been given another tag, by a listing that began then.
func (l *ledger) prune(listing []container.Image, began time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for id, image := range l.images {
		i := slices.IndexFunc(listing, func(local container.Image) bool { return local.ID == id })
		if image.lookedUp.Before(began) && (i < 0 || image.hasForeignTag(listing[i])) {
			delete(l.images, id)
			l.changed = true
		}
	}
}

func (l *ledger) drop(id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.images, id)
	l.changed = true
}

func (l *ledger) markUsed(id string) {
	l.update(id, func(image *owned) { image.Used, image.inUse = time.Now(), true })
}

func (l *ledger) markLookedUp(id string) {
	l.update(id, func(image *owned) { image.Used, image.lookedUp, image.inUse = time.Now(), time.Now(), true })
}

// markUnused has the time of use stored only once that use has ended, so that an idle agent writes nothing.
func (l *ledger) markUnused(id string) {
	l.update(id, func(image *owned) { l.changed, image.inUse = l.changed || image.inUse, false })
}

func (l *ledger) update(id string, change func(*owned)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if image, ours := l.images[id]; ours {
		change(&image)
		l.images[id] = image
	}
}

// idle reports whether an image is the agent's, and no pod can be about to use it.
func (l *ledger) idle(local container.Image) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	image, ours := l.images[local.ID]
	return ours && !image.hasForeignTag(local) && time.Since(image.lookedUp) >= grace
}

// canonical gives every spelling of a reference one form.
func canonical(ref string) string {
	if named, err := reference.ParseDockerRef(ref); err == nil {
		return reference.FamiliarString(named)
	}
	return ref
}
