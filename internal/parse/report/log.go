// Package report collects a bounded number of problems, each at the line and
// under the name that its field has in the input.
package report

import (
	"cmp"
	"fmt"
	"slices"
)

const (
	// maxListed bounds the errors, and the warnings, of one input.
	maxListed = 100
	// maxWarnings is where an input stops being worth the time to read.
	maxWarnings = 10_000
)

// Entry is one problem.
type Entry struct {
	Line           int
	Field, Message string
}

// Log holds the problems of one input.
type Log struct {
	errors, warnings []Entry
	unlistedWarnings int
	stopped          bool
}

// Error records an error.
func (l *Log) Error(entry Entry) {
	switch {
	case l.stopped:
	case len(l.errors) == maxListed:
		l.Stop(Entry{Message: fmt.Sprintf("stopped after %d errors; there are more", maxListed)})
	default:
		l.errors = append(l.errors, entry)
	}
}

// Stop records an error after which the rest of the input is not read.
func (l *Log) Stop(entry Entry) {
	if !l.stopped {
		l.errors = append(l.errors, entry)
		l.stopped = true
	}
}

// Stopped reports whether further work on the input would be wasted.
func (l *Log) Stopped() bool {
	return l.stopped
}

// warn builds the entry only if it will be listed.
func (l *Log) warn(entry func() Entry) {
	if len(l.warnings) < maxListed {
		l.warnings = append(l.warnings, entry())
		return
	}
	if l.unlistedWarnings++; maxListed+l.unlistedWarnings > maxWarnings {
		l.Stop(Entry{Message: fmt.Sprintf("stopped after %d warnings; is this a manifest?", maxWarnings)})
	}
}

// Errors returns the errors in line order.
func (l *Log) Errors() []Entry {
	return byLine(l.errors)
}

// Warnings returns the warnings in line order.
func (l *Log) Warnings() []Entry {
	warnings := byLine(l.warnings)
	if l.unlistedWarnings > 0 {
		warnings = append(warnings, Entry{Message: fmt.Sprintf("%d more warnings are not listed", l.unlistedWarnings)})
	}
	return warnings
}

// byLine puts the entries that have no line last.
func byLine(entries []Entry) []Entry {
	return slices.SortedStableFunc(slices.Values(entries), func(a, b Entry) int {
		return cmp.Compare(uint(a.Line-1), uint(b.Line-1))
	})
}
