// Package survival tests the built agent on Docker under the faults that leave
// the engine alone: its own death, a full or damaged disk, a lost manifest
// directory, a wrong clock or hostname, and a failing registry. The tests carry
// the build tag e2e, and need root.
package survival
