package main

import (
	"errors"
	"os"
	"strconv"
	"syscall"
	"time"
)

const mebibyte = 1 << 20

// burn counts CPU time and not wall time, so that the work done is known on a
// busy machine too.
func burn(args []string) error {
	amount, err := time.ParseDuration(args[0])
	if err != nil {
		return err
	}
	start, err := cpuTime()
	for now := start; err == nil && now-start < amount; now, err = cpuTime() {
		for spin := time.Now(); time.Since(spin) < time.Millisecond; {
			continue
		}
	}
	return err
}

func cpuTime() (time.Duration, error) {
	var used syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &used)
	return time.Duration(used.Utime.Nano() + used.Stime.Nano()), err
}

// alloc maps its memory outside the Go heap, where nothing gives it back.
func alloc(args []string) error {
	size, err := strconv.ParseUint(args[0], 10, 20)
	if err != nil {
		return err
	}
	memory, err := syscall.Mmap(-1, 0, int(size)*mebibyte, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		return err
	}
	for i := 0; i < len(memory); i += os.Getpagesize() {
		memory[i] = 1
	}
	return nil
}

func fill(args []string) error {
	size, err := strconv.ParseUint(args[1], 10, 20)
	if err != nil {
		return err
	}
	file, err := os.Create(args[0])
	if err != nil {
		return err
	}
	block := make([]byte, mebibyte)
	for ; size > 0 && err == nil; size-- {
		_, err = file.Write(block)
	}
	return errors.Join(err, file.Sync(), file.Close())
}
