// Command podregistry keeps a cluster's pods, controllers and services in etcd, and places the pods on machines.
package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/golang/glog"

	"podagent/internal/common/errclass"
	"podagent/internal/host/cmdline"
)

// version is set by the linker in `make build`.
var version string

func main() {
	ctx, stop := cmdline.UntilSignal()
	code := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	glog.Flush()
	os.Exit(code)
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	if len(args) > 0 && (args[0] == "version" || args[0] == "help") {
		args[0] = "-" + args[0]
	}
	command := cmdline.Command{Name: "podregistry", Stdout: stdout, Stderr: stderr}
	settings, err := parseFlags(args)
	switch {
	case err != nil:
		return command.Misused(err, helpText())
	case settings.printVersion:
		_, _ = fmt.Fprintln(stdout, "podregistry", cmdline.Version(version))
		return 0
	}
	for _, warning := range settings.warnings {
		cmdline.PrintLine(stderr, "podregistry: warning: %s", warning)
	}
	// A signal that comes during start-up is no failure.
	return command.Exit(errclass.Ignore(context.Canceled, runDaemon(ctx, settings, stdout)))
}
