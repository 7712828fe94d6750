// Package debounce has the times by which the sources and admission agree that a change is complete.
package debounce

import "time"

const (
	// After is the pause that makes a source quiet. It lets a removal be undone,
	// as by an editor that deletes a file to save it.
	After = 2 * time.Second
	// LongestWait ends the wait for a source that never gets quiet.
	LongestWait = 30 * time.Second
)
