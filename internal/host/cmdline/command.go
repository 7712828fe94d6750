package cmdline

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os/signal"
	"regexp"
	"strings"
	"syscall"

	"podagent/internal/common/safetext"
)

// Exit codes.
const (
	ExitFailed  = 1
	ExitMisused = 2
)

// Command is a program or a subcommand, under the name that its messages begin with.
type Command struct {
	Name           string
	Stdout, Stderr io.Writer
}

// Misused returns the exit code for arguments that gave err. It prints help if they asked for that.
func (c Command) Misused(err error, help string) int {
	if errors.Is(err, flag.ErrHelp) {
		_, _ = io.WriteString(c.Stdout, help)
		return 0
	}
	PrintLine(c.Stderr, "%s: %v; see %[1]s -help", c.Name, err)
	return ExitMisused
}

// Exit returns the exit code for work that ended with err, and prints that as one line.
func (c Command) Exit(err error) int {
	if err == nil {
		return 0
	}
	PrintLine(c.Stderr, "%s: %v", c.Name, err)
	return ExitFailed
}

// ExitLines is Exit for errors that were joined, and gives each a line.
func (c Command) ExitLines(err error) int {
	if err == nil {
		return 0
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		PrintLine(c.Stderr, "%s: %s", c.Name, line)
	}
	return ExitFailed
}

// PrintLine prints one line that is safe on a terminal.
func PrintLine(out io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintln(out, safetext.Line(fmt.Sprintf(format, args...)))
}

// UntilSignal returns a context that SIGINT or SIGTERM ends. A second signal ends the process at once.
func UntilSignal() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// ShellWord quotes text for a command that the user is to paste.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
