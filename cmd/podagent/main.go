// Command podagent keeps Kubernetes-style pods running on one machine.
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
	code := run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	glog.Flush()
	os.Exit(code)
}

func run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	if len(args) > 0 {
		switch args[0] {
		case "check":
			return runCheck(args[1:], stdin, stdout, stderr)
		case "kubeconfig":
			return runKubeconfig(args[1:], stdout, stderr)
		case "doctor":
			return runDoctor(args[1:], stdout, stderr)
		case "reset":
			return runReset(args[1:], stdout, stderr)
		case "sandbox-image":
			return runSandboxImage(args[1:], stdout, stderr)
		case "version", "help":
			args[0] = "-" + args[0]
		}
	}
	settings, err := parseFlags(args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		printUsage(stdout)
		return 0
	case err != nil:
		printLine(stderr, "podagent: %v; see podagent -help", err)
		return exitMisused
	case settings.printVersion:
		printLine(stdout, "podagent %s", buildVersion())
		return 0
	}
	settings.warn(stderr)

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	if err := runDaemon(ctx, settings, stdout); err != nil {
		printLine(stderr, "podagent: %v", err)
		return exitFailed
	}
	return 0
}

func printLine(out io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintln(out, safetext.Line(fmt.Sprintf(format, args...)))
}

func buildVersion() string { return cmdline.Version(version) }
