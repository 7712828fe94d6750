// Package compat checks that a program written against the release still works:
// that its Go names, flags, routes and metrics are all there. The tests ask the
// released code for each list, and carry the build tag e2e.
package compat
