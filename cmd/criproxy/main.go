// Command criproxy stands between a CRI client and its runtime, and injects faults.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"podagent/critools/proxy"
	"podagent/internal/safetext"
)

const (
	exitFailed  = 1
	exitMisused = 2
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	code := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	var options proxy.Options
	flags := flag.NewFlagSet("criproxy", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&options.Listen, "listen", "", "the `socket` to serve, as unix:///path or a path; it gets mode 0600")
	flags.StringVar(&options.Upstream, "upstream", "", "the runtime's `socket`")
	flags.StringVar(&options.RulesFile, "rules", "", "a YAML `file` of faults, read again when it changes")
	listMethods := flags.Bool("methods", false, "print the methods that a rule can name, and exit")

	complain := func(code int, message string) int {
		for line := range strings.SplitSeq(message, "\n") {
			_, _ = fmt.Fprintln(stderr, "criproxy:", safetext.Line(line))
		}
		return code
	}
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		_, _ = fmt.Fprintln(stdout, "usage: criproxy -listen SOCKET -upstream SOCKET [-rules FILE]")
		flags.SetOutput(stdout)
		flags.PrintDefaults()
		return 0
	case err != nil:
		return complain(exitMisused, err.Error()+"; see criproxy -help")
	case flags.NArg() > 0:
		return complain(exitMisused, fmt.Sprintf("unexpected argument %q; see criproxy -help", flags.Arg(0)))
	case *listMethods:
		_, _ = fmt.Fprintln(stdout, strings.Join(proxy.Methods(), "\n"))
		return 0
	case options.Listen == "", options.Upstream == "":
		return complain(exitMisused, "both -listen and -upstream are needed; see criproxy -help")
	}

	logger := log.New(stderr, "", log.LstdFlags|log.Lmicroseconds)
	options.Log = func(line string) { logger.Print(safetext.Line(line)) }
	if err := serve(ctx, options); err != nil {
		return complain(exitFailed, err.Error())
	}
	return 0
}

func serve(ctx context.Context, options proxy.Options) error {
	running, err := proxy.Start(options)
	if err != nil {
		return err
	}
	options.Log(fmt.Sprintf("forwarding %s to %s", options.Listen, options.Upstream))
	select {
	case <-ctx.Done():
	case err = <-running.Failed():
	}
	return errors.Join(err, running.Close())
}
