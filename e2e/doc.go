// Package e2e tests the built program on a real runtime, as a user would use it.
// The tests need the build tag e2e. They run on Docker, or on containerd if
// PODAGENT_TEST_RUNTIME is containerd.
package e2e
