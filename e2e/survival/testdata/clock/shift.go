package main

import (
	"os"
	"syscall"
	"unsafe"
)

// clockShift points at the seconds that are added to each reading of the wall clock.
var clockShift *int64

// shiftClock puts a function that adds clockShift in the place of the vDSO's clock_gettime.
func shiftClock()

func init() {
	file, err := os.Open(os.Getenv("PODAGENT_TEST_CLOCK"))
	if err != nil {
		panic(err)
	}
	defer file.Close()
	mapped, err := syscall.Mmap(int(file.Fd()), 0, 8, syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil {
		panic(err)
	}
	clockShift = (*int64)(unsafe.Pointer(&mapped[0]))
	shiftClock()
}
