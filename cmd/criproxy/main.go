// Command criproxy stands between a CRI client and its runtime, and injects faults.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"podagent/critools/proxy"
	"podagent/internal/common/safetext"
	"podagent/internal/host/cmdline"
)

func main() {
	ctx, stop := cmdline.UntilSignal()
	code := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	var options proxy.Options
	flags := cmdline.NewFlagSet()
	flags.StringVar(&options.Listen, "listen", "", "the `socket` to serve, as unix:///path or a path; it gets mode 0600")
	flags.StringVar(&options.Upstream, "upstream", "", "the runtime's `socket`")
	flags.StringVar(&options.RulesFile, "rules", "", "a YAML `file` of faults, read again when it changes")
	listMethods := flags.Bool("methods", false, "print the methods that a rule can name, and exit")

	command := cmdline.Command{Name: "criproxy", Stdout: stdout, Stderr: stderr}
	err := flags.Parse(args)
	switch {
	case err != nil:
	case flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case *listMethods:
		_, _ = fmt.Fprintln(stdout, strings.Join(proxy.Methods(), "\n"))
		return 0
	case options.Listen == "", options.Upstream == "":
		err = errors.New("both -listen and -upstream are needed")
	}
	if err != nil {
		return command.Misused(err, "usage: criproxy -listen SOCKET -upstream SOCKET [-rules FILE]\n"+cmdline.Defaults(flags))
	}

	logger := log.New(stderr, "", log.LstdFlags|log.Lmicroseconds)
	options.Log = func(line string) { logger.Print(safetext.Line(line)) }
	return command.ExitLines(serve(ctx, options))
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
