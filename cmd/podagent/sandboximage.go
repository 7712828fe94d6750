package main

import (
	"errors"
	"io"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"podagent/internal/host/cmdline"
	"podagent/internal/runtimes/sandboximage"
)

const sandboxImageUsage = `usage: podagent sandbox-image [-arch ARCH] > sandbox.tar
       podagent sandbox-image -name

Writes the image that holds a pod's namespaces, for a runtime to import with no network.
For containerd, podagent setup-containerd does that.

`

func runSandboxImage(command cmdline.Command, args []string) int {
	flags := cmdline.NewFlagSet()
	arch := flags.String("arch", runtime.GOARCH, "amd64 or arm64")
	nameOnly := flags.Bool("name", false, "print only the image's name, for the runtime's sandbox_image setting")
	err := flags.Parse(args)
	switch {
	case err == nil && flags.NArg() > 0:
		err = errors.New("the tar goes to standard output, so redirect that to a file")
	case err == nil && !*nameOnly && isTerminal(command.Stdout):
		err = errors.New("a tar is not for a terminal, so redirect it to a file or a pipe")
	}
	name, unknown := sandboximage.Reference(*arch)
	if err = errors.Join(err, unknown); err != nil {
		return command.Misused(err, sandboxImageUsage+cmdline.Defaults(flags))
	}
	if *nameOnly {
		cmdline.PrintLine(command.Stdout, "%s", name)
		return 0
	}
	return command.Exit(sandboximage.WriteTar(command.Stdout, *arch))
}

func isTerminal(out io.Writer) bool {
	file, isFile := out.(*os.File)
	if !isFile {
		return false
	}
	_, err := unix.IoctlGetTermios(int(file.Fd()), unix.TCGETS)
	return err == nil
}
