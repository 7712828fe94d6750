package network

import (
	"testing"

	"go.uber.org/goleak"
)

// The goroutines at the start are those of packages' init functions, such as glog's flusher.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }
