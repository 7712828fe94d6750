// Package page tests the status page in headless Chromium, against the built
// agent on Docker. The tests carry the build tag e2e, and need root. If
// PODAGENT_TEST_SHOTS names a directory, they leave screenshots there.
package page
