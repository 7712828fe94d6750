package main

import (
	"runtime"

	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/mem"
)

// These settings hold for the whole process, and must be made before it does any work.
func init() {
	// Nothing can read the agent's heap profile, but linking glog turns it on.
	runtime.MemProfileRate = 0
	// gRPC's own pool takes a megabyte for any reply over 32 KiB, such as a listing of 50 pods.
	experimental.SetDefaultBufferPool(mem.NewTieredBufferPool(256, 4<<10, 16<<10, 32<<10))
}
