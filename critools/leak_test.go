// With the tag, the program's TestMain runs containerd.
//go:build !e2e

package critools

import (
	"testing"

	"go.uber.org/goleak"
)

// The goroutines at the start are those of packages' init functions, such as glog's flusher.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }
