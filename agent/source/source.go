// Package source watches the places that declare pods and reports what each
// holds. What to do about a source that fails is the agent's decision.
package source

import (
	"context"

	"podagent/manifests"
)

// Kind is the last part of a pod's full name.
type Kind string

// The kinds of source.
const (
	KindFile Kind = "file"
	KindHTTP Kind = "http"
	KindAPI  Kind = "api"
)

// Source is a place that the agent keeps reading.
type Source interface {
	Kind() Kind
	// Location is the path or URL, with no credentials in it.
	Location() string
	// Run reports a first snapshot, then one after each change, until ctx ends.
	Run(ctx context.Context, report func(Snapshot))
}

// Snapshot is everything that a source holds at one moment.
type Snapshot struct {
	// Err says why the source as a whole could not be read. The snapshot then
	// tells nothing of what it holds.
	Err error
	// Units is complete: a file that is not listed has been deleted.
	Units []Unit
}

// Unit is one file or URL.
type Unit struct {
	// Origin is its absolute path below the configured one, with no symlink
	// resolved, or its URL.
	Origin string
	// Err says why it could not be read; Result is then nil.
	Err error
	// Result keeps its address while the content does not change.
	Result *manifests.Result
}
