package catalog

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"podagent/agent/internal/podspec"
	"podagent/agent/source"
	"podagent/internal/errclass"
	"podagent/manifests"
)

// The origins of posted objects. They are stored.
const (
	originMerged   = "/manifests"
	originReplaced = "/containers"
)

// Why a write is refused.
var (
	ErrConflict = errors.New("conflict")
	ErrNotFound = errors.New("not found")
	ErrTooMany  = errors.New("too many pods")
)

// Outcome lists what a write did.
type Outcome struct {
	Created, Updated, Unchanged, Removed, Missing []Key
	// Notes tells of consequences that the caller may not expect.
	Notes []string
}

// Write is a change that is not in force until it is committed. The catalog
// must not be used in between.
type Write struct {
	Outcome
	catalog *Catalog
	next    *state
	// preview is set for a write that is only looked at.
	preview bool
}

// Commit stores the write and puts it in force. On failure nothing changes.
func (w *Write) Commit() error {
	return w.catalog.commit(w.next, len(w.Removed) > 0 && len(w.Created)+len(w.Updated) == 0)
}

func (c *Catalog) begin() *Write { return &Write{catalog: c, next: c.draft()} }

// Merge adds or updates the posted objects. A preview may also edit those of
// a file or URL, and must not be committed.
func (c *Catalog) Merge(posted manifests.Result, preview bool) (*Write, error) {
	w := c.begin()
	w.preview = preview
	return w, w.declare(originMerged, posted)
}

// Replace is Merge, and removes the other objects that Replace declared before.
func (c *Catalog) Replace(posted manifests.Result) (*Write, error) {
	w := c.begin()
	kept := map[Key]bool{}
	for _, object := range posted.Objects {
		kept[object.Key()] = true
	}
	for key, e := range c.all() {
		if !kept[key] && !c.steered(e) && e.Source == source.KindAPI && e.Origin == originReplaced {
			w.drop(key)
		}
	}
	slices.SortFunc(w.Removed, compareKeys)
	return w, w.declare(originReplaced, posted)
}

// Delete removes objects, and lists as missing those that nothing declares. A preview is as in Merge.
func (c *Catalog) Delete(keys []Key, preview bool) (*Write, error) {
	w := c.begin()
	w.preview = preview
	for _, key := range keys {
		switch e, declared := c.lookup(key); {
		case !declared && w.dropOrphans(key):
			w.Removed = append(w.Removed, key)
		case !declared, podspec.IsGateway(key.Name):
			w.Missing = append(w.Missing, key)
		case c.steered(e):
			w.next.remove(key)
			w.Removed, w.Notes = append(w.Removed, key), append(w.Notes, fmt.Sprintf("pod %s belongs to %s, which replaces it if it has work left", key, e.Owner))
		case w.previews(e):
			w.noteHolder(e)
			w.next.remove(key)
			w.Removed = append(w.Removed, key)
		case !c.postable(e):
			return nil, errclass.Errorf(ErrConflict, "%s is declared by %s: remove it there", describe(key), e.holderName())
		default:
			w.drop(key)
		}
	}
	return w, nil
}

// Restart asks for every container of a pod to be replaced.
func (c *Catalog) Restart(key Key, pull bool) (*Write, error) {
	e, declared := c.lookup(key)
	if !declared || podspec.IsGateway(key.Name) {
		return nil, errclass.Errorf(ErrNotFound, "pod %s is not declared", key)
	}
	if e.Pod == nil {
		return nil, errclass.Errorf(ErrConflict, "pod %s has no stored declaration to start from: declare it again", key)
	}
	w := c.begin()
	e.Restart = podspec.Restart{ID: uuid.NewString(), Pull: pull}
	w.next.set(e)
	w.Updated = []Key{key}
	return w, nil
}

// postable reports whether the API may change an object.
func (c *Catalog) postable(e entry) bool {
	return (e.Source == source.KindAPI && !c.steered(e)) || c.unheld(e)
}

// previews reports whether the write stands in for an edit of the file or URL that holds e.
func (w *Write) previews(e entry) bool {
	return w.preview && !w.catalog.postable(e) && !w.catalog.steered(e)
}

func (w *Write) noteHolder(e entry) {
	note := fmt.Sprintf("this previews an edit of %s: make it there, since the API cannot change what that declares", e.holderName())
	if !slices.Contains(w.Notes, note) {
		w.Notes = append(w.Notes, note)
	}
}

// dropOrphans removes the pods of an owner whose own record was lost, and reports whether it had any.
func (w *Write) dropOrphans(owner Key) (found bool) {
	for key, e := range w.next.all() {
		gateway := owner.Kind == manifests.KindService && key == PodKey(owner.Namespace, podspec.GatewayName(owner.Name))
		if (e.Owner == owner || gateway) && w.catalog.postable(e) {
			w.next.remove(key)
			found = true
		}
	}
	return found
}

func (w *Write) drop(key Key) {
	if heir := w.catalog.drop(w.next, key); heir != nil {
		w.Updated = append(w.Updated, key)
		w.Notes = append(w.Notes, fmt.Sprintf("%s goes on, because %s declares it too", describe(key), heir.Origin))
		return
	}
	w.Removed = append(w.Removed, key)
	if key.Kind == manifests.KindClaim {
		w.Notes = append(w.Notes, fmt.Sprintf("the data of %s is kept: DELETE /claims/%s/%s deletes it", key, key.Namespace, key.Name))
	}
}

func (w *Write) declare(origin string, posted manifests.Result) error {
	var conflicts []string
	for i, object := range posted.Objects {
		key := object.Key()
		if holder, held := w.next.lookup(key); held && w.previews(holder) {
			w.noteHolder(holder)
		} else if held && !w.catalog.postable(holder) {
			conflicts = append(conflicts, fmt.Sprintf("%s is declared by %s: edit it there, or choose another name", describe(key), holder.holderName()))
			continue
		}
		if _, refusal := w.next.objection(object); refusal != "" {
			conflicts = append(conflicts, refusal)
			continue
		}
		switch w.next.put(source.KindAPI, origin, object, warningsOf(posted, i)) {
		case created:
			w.Created = append(w.Created, key)
		case updated:
			w.Updated = append(w.Updated, key)
		case unchanged:
			w.Unchanged = append(w.Unchanged, key)
		}
	}
	if len(conflicts) > 0 {
		return errclass.Errorf(ErrConflict, "%s", strings.Join(conflicts, "; "))
	}
	if refusal := w.catalog.tooMany(w.next.weight); refusal != "" && w.next.weight > w.catalog.weight {
		return errclass.Errorf(ErrTooMany, "%s", refusal)
	}
	return nil
}

// warningsOf returns the warnings on the lines of the i-th object. Those before
// the first object count as its own.
func warningsOf(posted manifests.Result, i int) []manifests.Problem {
	var own []manifests.Problem
	for _, warning := range posted.Warnings {
		before := i > 0 && warning.Line < posted.Objects[i].Line
		after := i+1 < len(posted.Objects) && warning.Line >= posted.Objects[i+1].Line && warning.Line > posted.Objects[i].Line
		if !before && !after {
			own = append(own, warning)
		}
	}
	return own
}
