// Package e2e tests the built program on real Docker, as a user would use it.
// The tests need the build tag e2e.
package e2e
