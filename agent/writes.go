package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"podagent/agent/internal/catalog"
	"podagent/internal/errclass"
	"podagent/manifests"
)

const postOrigin = "request body"

// Post applies a body of manifests. When it returns nil, the change is on the disk.
func (a *Agent) Post(_ context.Context, post Post) (Outcome, error) {
	posted := a.parse(post)
	refuse := func(message string) error {
		return &InvalidError{Errors: []manifests.Problem{{Origin: postOrigin, Message: message}}, Warnings: posted.Warnings}
	}
	switch {
	case len(posted.Errors) > 0:
		return Outcome{}, &InvalidError{Errors: posted.Errors, Warnings: posted.Warnings}
	case post.Mode == ReplaceWithOne && len(posted.Pods()) != 1:
		return Outcome{}, refuse(fmt.Sprintf("holds %d pods, and /container takes one: use /containers or /manifests", len(posted.Pods())))
	case post.Mode == ReplaceWithList && !slices.ContainsFunc(posted.Objects, func(o manifests.Object) bool { return o.Pod != nil || o.Template() != nil }) &&
		posted.Skipped+len(posted.Objects) > 0:
		return Outcome{}, refuse("holds no pod: post [] to remove every pod that /containers declared")
	}

	outcome, err := a.write(post.DryRun, func() (*catalog.Write, error) {
		switch post.Mode {
		case Merge:
			return a.catalog.Merge(posted, post.DryRun)
		case Delete:
			keys := make([]catalog.Key, len(posted.Objects))
			for i, object := range posted.Objects {
				keys[i] = object.Key()
			}
			return a.catalog.Delete(keys, post.DryRun)
		default:
			return a.catalog.Replace(posted)
		}
	})
	if errors.Is(err, catalog.ErrTooMany) {
		return Outcome{}, refuse(err.Error())
	}
	if err == nil && post.Mode != Delete {
		outcome.Warnings = slices.Concat(posted.Warnings, outcome.Warnings)
	}
	return outcome, err
}

func (a *Agent) parse(post Post) manifests.Result {
	a.parsing.Lock()
	defer a.parsing.Unlock()
	return manifests.Parse(post.Body, manifests.Options{
		Origin: postOrigin,
		// What could be posted under other flags can always be deleted.
		AllowPrivileged: a.config.AllowPrivileged || post.Mode == Delete,
		MaxPods:         a.config.MaxPods,
	})
}

// DeletePod removes a pod that no file or URL holds.
func (a *Agent) DeletePod(_ context.Context, namespace, name string) (Outcome, error) {
	key := catalog.PodKey(namespace, name)
	outcome, err := a.write(false, func() (*catalog.Write, error) { return a.catalog.Delete([]catalog.Key{key}, false) })
	switch {
	case len(outcome.Missing) == 0:
		return outcome, err
	case a.fleet.report(key) != nil:
		// Its removal is under way, and can be waited for again.
		return Outcome{Removed: outcome.Missing, leaving: []catalog.Key{key}}, nil
	}
	return Outcome{}, errclass.Errorf(ErrNotFound, "pod %s is not declared", key)
}

// RestartPod replaces every container of a pod. With pull, each image's tag is
// looked up again first.
func (a *Agent) RestartPod(_ context.Context, namespace, name string, pull bool) (Outcome, error) {
	return a.write(false, func() (*catalog.Write, error) {
		return a.catalog.Restart(catalog.PodKey(namespace, name), pull)
	})
}

func (a *Agent) write(dryRun bool, draft func() (*catalog.Write, error)) (Outcome, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.writeLocked(dryRun, draft)
}

func (a *Agent) writeLocked(dryRun bool, draft func() (*catalog.Write, error)) (Outcome, error) {
	written := time.Now()
	write, err := draft()
	if err == nil && !dryRun {
		err = write.Commit()
		a.reconcile()
	}
	switch {
	case errors.Is(err, catalog.ErrConflict):
		return Outcome{}, errclass.Mark(ErrConflict, err)
	case errors.Is(err, catalog.ErrNotFound):
		return Outcome{}, errclass.Mark(ErrNotFound, err)
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return Outcome{}, errclass.Errorf(ErrNoSpace, "%w: free some space and try again", err)
	case err != nil:
		return Outcome{}, err
	}
	outcome := a.outcomeOf(write.Outcome)
	outcome.written = written
	if dryRun {
		for _, change := range write.Changes() {
			outcome.Changes = append(outcome.Changes, Change{Object: change.Object.String(), Container: change.Container, Action: string(change.Action), Causes: change.Causes})
		}
	}
	return outcome, nil
}

func (a *Agent) outcomeOf(write catalog.Outcome) Outcome {
	outcome := Outcome{
		Created: names(write.Created), Updated: names(write.Updated), Unchanged: names(write.Unchanged),
		Removed: names(write.Removed), Missing: names(write.Missing), leaving: write.Removed,
	}
	for _, note := range write.Notes {
		outcome.Warnings = append(outcome.Warnings, manifests.Problem{Origin: "request", Message: note})
	}
	var config []catalog.Key
	for _, key := range slices.Concat(write.Created, write.Updated, write.Unchanged) {
		if catalog.Runs(key) {
			outcome.awaited = append(outcome.awaited, key)
		} else {
			config = append(config, key)
		}
	}
	for _, reader := range a.catalog.Readers(config) {
		if !slices.Contains(outcome.awaited, reader) {
			outcome.awaited = append(outcome.awaited, reader)
		}
	}
	return outcome
}

func names(keys []catalog.Key) []string {
	var all []string
	for _, key := range keys {
		all = append(all, key.String())
	}
	return all
}
