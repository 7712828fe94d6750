package kube

import (
	"cmp"
	"encoding/json"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"podagent/agent"
	"podagent/internal/httpapi/access"
)

const (
	// The watches of each token are counted apart, so that neither can shut out the other.
	maxAdminWatches, maxReadWatches = 128, 32
	// heartbeat is the time between bookmarks. Being under retention, it also keeps a quiet cache alive.
	heartbeat = retention / 2
	// watchPause lets a burst of changes gather, since each look lists a whole kind.
	watchPause = 20 * time.Millisecond
	// longestWatch is beyond any use, and keeps timeoutSeconds from overflowing.
	longestWatch = 365 * 24 * 60 * 60
)

// watchOptions is the query of a watch, beside its selectors.
type watchOptions struct {
	// version is zero for the latest.
	version uint64
	timeout time.Duration
	// initial begins with what exists, and markInitial ends that with a bookmark.
	initial, markInitial, bookmarks bool
}

func (r *request) watchOptions() (watchOptions, error) {
	version, versionErr := r.number("resourceVersion")
	seconds, secondsErr := r.number("timeoutSeconds")
	options := watchOptions{
		version: version, timeout: time.Duration(min(cmp.Or(seconds, longestWatch), longestWatch)) * time.Second,
		initial: version == 0, bookmarks: r.flag("allowWatchBookmarks"),
	}
	match := metav1.ResourceVersionMatch(r.query.Get("resourceVersionMatch"))
	switch explicit := r.query.Has("sendInitialEvents"); {
	case r.query.Get("continue") != "":
		return options, badRequestf("a watch has no pages: leave out continue")
	case explicit && match == metav1.ResourceVersionMatchNotOlderThan:
		options.initial = r.flag("sendInitialEvents")
		options.markInitial = options.initial && options.bookmarks
	case explicit || match != "":
		return options, badRequestf("in a watch, sendInitialEvents and resourceVersionMatch=NotOlderThan go together")
	}
	return options, cmp.Or(versionErr, secondsErr)
}

// watcher writes one watch's events.
type watcher struct {
	watchOptions
	request *request
	cache   *watchCache
	form    *form
	chosen  *selection
	// writeErr is the first failure to write. The client has then gone, or stopped reading.
	writeErr error
}

func (v *View) watch(r *request) error {
	form, formErr := r.form()
	chosen, selectionErr := r.selection()
	options, optionsErr := r.watchOptions()
	if err := cmp.Or(formErr, selectionErr, optionsErr); err != nil {
		return err
	}
	slots := v.readWatches
	if r.caller.Level == access.Admin {
		slots = v.adminWatches
	}
	if err := slots.Take("watches"); err != nil {
		return err
	}
	defer slots.Release()
	r.reply.Header().Set("Content-Type", "application/json")
	r.reply.WriteHeader(http.StatusOK)
	w := &watcher{watchOptions: options, request: r, cache: v.caches[r.resource], form: form, chosen: chosen}
	if err := w.run(); err != nil {
		// Clients look for an expired version in the stream, and retry an HTTP error for ever.
		w.send(watch.Error, statusOf(err, http.StatusInternalServerError))
	}
	return w.writeErr
}

func (w *watcher) run() error {
	if err := w.begin(); err != nil {
		return err
	}
	ctx := w.request.Context()
	timeout, beat := time.NewTimer(w.timeout), time.NewTicker(heartbeat)
	defer timeout.Stop()
	defer beat.Stop()
	for bookmark, last := false, false; ; {
		news, err := w.cache.since(w.version)
		if err != nil {
			return err
		}
		w.sendChanges(news.changes)
		w.version = news.version
		if bookmark && w.bookmarks {
			w.send(watch.Bookmark, w.form.bookmark(metav1.ObjectMeta{ResourceVersion: formatVersion(w.version)}))
		}
		if w.writeErr == nil {
			w.writeErr = http.NewResponseController(w.request.reply).Flush()
		}
		if last || w.writeErr != nil {
			return nil
		}
		bookmark = false
		select {
		case <-ctx.Done():
			return nil
		case <-timeout.C:
			bookmark, last = true, true
		case <-beat.C:
			bookmark = true
		case <-news.more:
			time.Sleep(watchPause)
		}
	}
}

// begin sends what exists if that is wanted, and sets the version to go on from.
func (w *watcher) begin() error {
	if !w.initial && w.version != 0 {
		w.version = w.cache.resume(w.version, w.chosen)
		return nil
	}
	objects, version, err := w.cache.snapshot(w.version, false)
	if w.version = version; err != nil || !w.initial {
		return err
	}
	for _, object := range objects {
		if object = w.chosen.pick(object); object != nil {
			w.send(watch.Added, w.form.one(object))
		}
	}
	if w.markInitial {
		w.send(watch.Bookmark, w.form.bookmark(metav1.ObjectMeta{
			ResourceVersion: formatVersion(version),
			Annotations:     map[string]string{metav1.InitialEventsAnnotationKey: "true"},
		}))
	}
	return nil
}

func (w *watcher) sendChanges(changes []change) {
	for i, c := range changes {
		// A client resumes from the last version it read. One that several
		// changes share must therefore go only on the last of them.
		if i == len(changes)-1 || changes[i+1].version != c.version {
			w.version = c.version
		}
		switch before, after := w.chosen.pick(c.before), w.chosen.pick(c.after); {
		case before != nil && after != nil:
			w.send(watch.Modified, w.form.one(after))
		case after != nil:
			w.send(watch.Added, w.form.one(after))
		case before != nil:
			gone := before.DeepCopyObject().(agent.Resource)
			gone.SetResourceVersion(formatVersion(w.version))
			w.send(watch.Deleted, w.form.one(gone))
		}
	}
}

func (w *watcher) send(kind watch.EventType, object any) {
	if w.writeErr == nil {
		w.writeErr = json.NewEncoder(w.request.reply).Encode(struct {
			Type   watch.EventType `json:"type"`
			Object any             `json:"object"`
		}{kind, object})
	}
}
