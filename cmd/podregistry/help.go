package main

import (
	"fmt"
	"io"
	"path/filepath"

	"podagent/internal/cluster"
	"podagent/internal/host/cmdline"
)

const usage = `usage: podregistry [FLAGS]    run the registry
       podregistry version

It keeps pods, controllers and services in etcd, and places the pods on machines
that run podagent. With no flags it starts an etcd of its own, and prints the
command with which an agent joins. With -etcd_servers several copies may run.

Flags take one or two dashes, and _ or - between words. Each is also a variable,
such as PODREGISTRY_ROOT_DIR for -root_dir; the command line wins.
`

var flagGroups = []cmdline.Group{
	{Title: "This machine", Names: "root_dir hostname_override"},
	{Title: "API", Names: "address port require_token tls_cert_file tls_private_key_file"},
	{Title: "The embedded etcd", Names: "etcd_address etcd_port"},
	{Title: "An etcd cluster, in place of the embedded one", Names: "etcd_servers etcd_cafile etcd_certfile etcd_keyfile"},
	{Title: "Scheduling", Names: "machines machine_grace"},
	{Title: "Logging and version", Names: "v log_dir version"},
}

func helpText() string { return usage + cmdline.Help(new(settings).flags(), flagGroups) }

// printJoin prints a command that a shell takes as it stands.
func printJoin(out io.Writer, url string, files cluster.Connection) {
	_, _ = fmt.Fprintf(out, "To add a machine, copy %s/ to it (whoever has these files is root on every machine), and run there:\n  podagent -etcd_servers %s -etcd_cafile %s -etcd_certfile %s -etcd_keyfile %s\n",
		filepath.Dir(files.CAFile), cmdline.ShellWord(url), cmdline.ShellWord(files.CAFile), cmdline.ShellWord(files.CertFile), cmdline.ShellWord(files.KeyFile))
}
