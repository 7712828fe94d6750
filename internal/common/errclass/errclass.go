// Package errclass marks an error with a class without adding to its text.
package errclass

import (
	"errors"
	"fmt"
)

type classified struct {
	error
	class error
}

func (c classified) Unwrap() []error { return []error{c.error, c.class} }

// Mark returns an error that reads like err and matches both err and class.
func Mark(class, err error) error {
	return classified{error: err, class: class}
}

// Errorf is fmt.Errorf for an error that also matches class.
func Errorf(class error, format string, args ...any) error {
	return Mark(class, fmt.Errorf(format, args...))
}

// Ignore returns err, unless that matches class.
func Ignore(class, err error) error {
	if errors.Is(err, class) {
		return nil
	}
	return err
}
