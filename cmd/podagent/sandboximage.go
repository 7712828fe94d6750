package main

import (
	"errors"
	"flag"
	"io"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"podagent/internal/sandboximage"
)

const sandboxImageUsage = `usage: podagent sandbox-image [-arch ARCH] > sandbox.tar
       podagent sandbox-image -name

Writes the image that holds a pod's namespaces, for a runtime to import with no network:
  podagent sandbox-image | ctr -n k8s.io images import -

`

func runSandboxImage(args []string, stdout, stderr io.Writer) int {
	flags := flag.NewFlagSet("sandbox-image", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	arch := flags.String("arch", runtime.GOARCH, "amd64 or arm64")
	nameOnly := flags.Bool("name", false, "print only the image's name, for the runtime's sandbox_image setting")
	err := flags.Parse(args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		_, _ = io.WriteString(stdout, sandboxImageUsage)
		flags.SetOutput(stdout)
		flags.PrintDefaults()
		return 0
	case err == nil && flags.NArg() > 0:
		err = errors.New("the tar goes to standard output, so redirect that to a file")
	case err == nil && !*nameOnly && isTerminal(stdout):
		err = errors.New("a tar is not for a terminal, so redirect it to a file or a pipe")
	}
	name, unknown := sandboximage.Reference(*arch)
	if err = errors.Join(err, unknown); err != nil {
		printLine(stderr, "podagent sandbox-image: %v; see podagent sandbox-image -help", err)
		return exitMisused
	}
	if *nameOnly {
		printLine(stdout, "%s", name)
	} else if err := sandboximage.WriteTar(stdout, *arch); err != nil {
		printLine(stderr, "podagent sandbox-image: %v", err)
		return exitFailed
	}
	return 0
}

func isTerminal(out io.Writer) bool {
	file, isFile := out.(*os.File)
	if !isFile {
		return false
	}
	_, err := unix.IoctlGetTermios(int(file.Fd()), unix.TCGETS)
	return err == nil
}
