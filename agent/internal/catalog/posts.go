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

// The origins of posted pods. They are stored.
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

// Outcome lists what a write did, as namespace/name.
type Outcome struct {
	Created, Updated, Unchanged, Removed, Missing []string
	// Notes tells of consequences that the caller may not expect.
	Notes []string
}

// Write is a change that is not in force until it is committed. The catalog
// must not be used in between.
type Write struct {
	Outcome
	catalog *Catalog
	next    state
}

// Commit stores the write and puts it in force. On failure nothing changes.
func (w *Write) Commit() error { return w.catalog.commit(w.next) }

func (c *Catalog) begin() *Write { return &Write{catalog: c, next: c.clone()} }

// Merge adds or updates the posted pods.
func (c *Catalog) Merge(posted manifests.Result) (*Write, error) {
	w := c.begin()
	return w, w.declare(originMerged, posted)
}

// Replace is Merge, and removes the other pods that Replace declared before.
func (c *Catalog) Replace(posted manifests.Result) (*Write, error) {
	w := c.begin()
	for key, e := range c.pods {
		kept := slices.ContainsFunc(posted.Pods, func(pod manifests.Pod) bool { return keyOf(pod.Object) == key })
		if !kept && e.kind() == source.KindAPI && e.Origin == originReplaced {
			w.drop(key)
		}
	}
	slices.Sort(w.Removed)
	return w, w.declare(originReplaced, posted)
}

// Delete removes pods, and lists as missing those that nothing declares.
func (c *Catalog) Delete(keys []Key) (*Write, error) {
	w := c.begin()
	for _, key := range keys {
		switch e, declared := c.pods[key]; {
		case !declared:
			w.Missing = append(w.Missing, key.String())
		case !c.postable(e):
			return nil, errclass.Errorf(ErrConflict, "pod %s is declared by %s: remove it there", key, holderName(e))
		default:
			w.drop(key)
		}
	}
	return w, nil
}

// Restart asks for every container of a pod to be replaced.
func (c *Catalog) Restart(key Key, pull bool) (*Write, error) {
	e, declared := c.pods[key]
	if !declared {
		return nil, errclass.Errorf(ErrNotFound, "pod %s is not declared", key)
	}
	if e.Pod == nil {
		return nil, errclass.Errorf(ErrConflict, "pod %s has no stored declaration to start from: declare it again", key)
	}
	w := c.begin()
	e.Restart = podspec.Restart{ID: uuid.NewString(), Pull: pull}
	w.next.pods[key], w.next.changed = e, true
	w.Updated = []string{key.String()}
	return w, nil
}

// postable reports whether the API may change a pod.
func (c *Catalog) postable(e entry) bool { return e.kind() == source.KindAPI || c.unheld(e) }

func (w *Write) drop(key Key) {
	if heir := w.catalog.drop(&w.next, key); heir != nil {
		w.Updated = append(w.Updated, key.String())
		w.Notes = append(w.Notes, fmt.Sprintf("pod %s goes on, because %s declares it too", key, heir.Origin))
	} else {
		w.Removed = append(w.Removed, key.String())
	}
}

func (w *Write) declare(origin string, posted manifests.Result) error {
	var conflicts []string
	for i, pod := range posted.Pods {
		key := keyOf(pod.Object)
		if holder, held := w.next.pods[key]; held && !w.catalog.postable(holder) {
			conflicts = append(conflicts, fmt.Sprintf("pod %s is declared by %s: edit it there, or choose another name", key, holderName(holder)))
			continue
		}
		if holder, held := w.next.uidHolder(pod.Object); held {
			conflicts = append(conflicts, uidClash(pod, holder))
			continue
		}
		switch w.next.put(source.KindAPI, origin, pod.Object, warningsOf(posted, i)) {
		case created:
			w.Created = append(w.Created, key.String())
		case updated:
			w.Updated = append(w.Updated, key.String())
		case unchanged:
			w.Unchanged = append(w.Unchanged, key.String())
		}
	}
	if len(conflicts) > 0 {
		return errclass.Errorf(ErrConflict, "%s", strings.Join(conflicts, "; "))
	}
	if refusal := w.catalog.tooMany(len(w.next.pods)); refusal != "" && len(w.next.pods) > len(w.catalog.pods) {
		return errclass.Errorf(ErrTooMany, "%s", refusal)
	}
	return nil
}

// warningsOf returns the warnings on the lines of the i-th pod. Those before
// the first pod count as its own.
func warningsOf(posted manifests.Result, i int) []manifests.Problem {
	var own []manifests.Problem
	for _, warning := range posted.Warnings {
		before := i > 0 && warning.Line < posted.Pods[i].Line
		after := i+1 < len(posted.Pods) && warning.Line >= posted.Pods[i+1].Line && warning.Line > posted.Pods[i].Line
		if !before && !after {
			own = append(own, warning)
		}
	}
	return own
}
