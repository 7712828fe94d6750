package soak

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"time"
)

// footprint is what the agent holds between two rounds.
type footprint struct {
	heapKiB, residentKiB, goroutines, descriptors, files int
}

func (f footprint) String() string {
	return fmt.Sprintf("heap %5d KiB, resident %6d KiB, %3d goroutines, %3d descriptors, %3d files", f.heapKiB, f.residentKiB, f.goroutines, f.descriptors, f.files)
}

// ceiling allows for noise, and for what fills up to a limit, as the events do.
func (f footprint) ceiling() footprint {
	return footprint{f.heapKiB + 512, f.residentKiB + max(8<<10, f.residentKiB/3), f.goroutines + 2, f.descriptors + 2, f.files + 8}
}

func (f footprint) within(limit footprint) bool {
	return f.heapKiB <= limit.heapKiB && f.residentKiB <= limit.residentKiB &&
		f.goroutines <= limit.goroutines && f.descriptors <= limit.descriptors && f.files <= limit.files
}

func (r *rig) measure() footprint {
	r.engine.rest()
	r.client.CloseIdleConnections()
	// Pools are emptied by the second collection.
	runtime.GC()
	debug.FreeOSMemory()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	statm, err := os.ReadFile("/proc/self/statm")
	r.must(err)
	var size, pages int
	_, err = fmt.Sscan(string(statm), &size, &pages)
	r.must(err)
	descriptors, err := os.ReadDir("/proc/self/fd")
	r.must(err)
	return footprint{int(memory.HeapAlloc >> 10), pages * os.Getpagesize() >> 10, runtime.NumGoroutine(), len(descriptors), len(r.files())}
}

// settled gives work that is ending the time to bring the footprint within limit.
func (r *rig) settled(limit footprint) footprint {
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(100 * time.Millisecond) {
		if now := r.measure(); now.within(limit) || time.Now().After(deadline) {
			return now
		}
	}
}

// files lists what is beneath the root directory.
func (r *rig) files() (paths []string) {
	// What cannot be read has just been deleted.
	_ = filepath.WalkDir(r.root, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && path != r.root {
			paths = append(paths, path[len(r.root)+1:])
		}
		return nil
	})
	return paths
}
