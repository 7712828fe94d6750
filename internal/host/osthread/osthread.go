// Package osthread is for system calls that change the thread that makes them.
package osthread

import (
	"runtime"
	"syscall"
)

// Disposable runs work on a thread that ends with it, so that no other goroutine
// inherits its namespace or the processes that it traces.
func Disposable(work func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if syscall.Gettid() == syscall.Getpid() {
			// The main thread cannot end, and /proc/self describes it. While it is
			// held here, the next goroutine gets another.
			defer runtime.UnlockOSThread()
			done <- Disposable(work)
			return
		}
		done <- work()
	}()
	return <-done
}
