package netd

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
)

// Program is the name under which any executable that links the agent is this program.
const Program = "podagent-netd"

func init() {
	if len(os.Args) == 0 || filepath.Base(os.Args[0]) != Program {
		return
	}
	if len(os.Args) != 2 {
		fmt.Fprintf(os.Stderr, "usage: %s CONFIG\n", Program)
		os.Exit(2)
	}
	if err := run(os.Args[1]); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", Program, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func run(path string) error {
	runtime.MemProfileRate = 0
	// Each processor has its own caches and collector.
	runtime.GOMAXPROCS(min(2, runtime.GOMAXPROCS(0)))
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	s, err := start(path, log.New(os.Stderr, "", log.LstdFlags|log.LUTC), trimmer())
	if err != nil {
		return err
	}
	<-ctx.Done()
	s.stop()
	return nil
}
