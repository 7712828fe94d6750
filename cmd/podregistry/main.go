// Command podregistry keeps a cluster's pods, controllers and services in etcd, and places the pods on machines.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/golang/glog"

	"podagent/internal/cmdline"
	"podagent/internal/safetext"
)

// version is set by the linker in `make build`.
var version string

const (
	exitFailed  = 1
	exitMisused = 2
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	code := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	glog.Flush()
	os.Exit(code)
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	if len(args) > 0 && (args[0] == "version" || args[0] == "help") {
		args[0] = "-" + args[0]
	}
	settings, err := parseFlags(args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		printUsage(stdout)
		return 0
	case err != nil:
		_, _ = fmt.Fprintf(stderr, "podregistry: %s; see podregistry -help\n", safetext.Line(err.Error()))
		return exitMisused
	case settings.printVersion:
		_, _ = fmt.Fprintln(stdout, "podregistry", cmdline.Version(version))
		return 0
	}
	// A signal that comes during start-up is no failure.
	if err := runDaemon(ctx, settings, stdout); err != nil && !errors.Is(err, context.Canceled) {
		_, _ = fmt.Fprintln(stderr, "podregistry:", safetext.Line(err.Error()))
		return exitFailed
	}
	return 0
}
