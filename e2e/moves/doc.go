// Package moves tests the built agent on a root directory that is moved, copied,
// given to another engine or full. Its tests have the tag e2e, and need root.
package moves
