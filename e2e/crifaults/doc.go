// Package crifaults walks every CRI method that the agent uses through every
// fault of criproxy, on a private containerd. The tests need the build tag e2e.
package crifaults
