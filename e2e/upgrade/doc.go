// Package upgrade lets today's programs take over from the released ones, on
// private runtimes. It looks only at what a user sees, so the format on disk
// may change under it. Its tests carry the build tag e2e, and need root.
package upgrade
