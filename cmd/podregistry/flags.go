package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"podagent/cmd/podregistry/internal/loops"
	"podagent/internal/access"
	"podagent/internal/cluster"
	"podagent/internal/cmdline"
	"podagent/internal/etcdserver"
)

// settings is the command line, sorted by the part that each flag is for.
type settings struct {
	api      access.Config
	embedded etcdserver.Config
	external cluster.Connection

	machines     []string
	grace        time.Duration
	printVersion bool
}

func (s *settings) flags() *flag.FlagSet {
	f := flag.NewFlagSet("podregistry", flag.ContinueOnError)
	f.SetOutput(io.Discard)
	cmdline.AddLogFlags(f)
	f.BoolVar(&s.printVersion, "version", false, "print the version and exit")

	f.StringVar(&s.api.RootDir, "root_dir", "", "`directory` for tokens, the embedded etcd and join/ (default /var/lib/podregistry, or $XDG_STATE_HOME/podregistry when not root)")
	f.StringVar(&s.api.Hostname, "hostname_override", "", "`name` to use for this machine, in certificates and as the leader")
	f.StringVar(&s.api.Address, "address", "127.0.0.1", "`IP` address to serve on; any but loopback needs TLS and a token")
	f.IntVar(&s.api.Port, "port", 8080, "port to serve on")
	f.BoolVar(&s.api.RequireToken, "require_token", false, "ask local callers for a token too, as behind a reverse proxy")
	f.StringVar(&s.api.TLSCertFile, "tls_cert_file", "", "`file` with the certificate to serve, in place of a self-signed one")
	f.StringVar(&s.api.TLSKeyFile, "tls_private_key_file", "", "`file` with the key of -tls_cert_file")

	f.StringVar(&s.embedded.Address, "etcd_address", "", "`IP` address on which agents reach it (default all)")
	f.IntVar(&s.embedded.Port, "etcd_port", 2379, "port on which agents reach it")

	f.StringVar(&s.external.Servers, "etcd_servers", "", "`URLs` of its members, joined by commas")
	f.StringVar(&s.external.CAFile, "etcd_cafile", "", "`file` with the authority that signed their certificates")
	f.StringVar(&s.external.CertFile, "etcd_certfile", "", "`file` with the client certificate to show them")
	f.StringVar(&s.external.KeyFile, "etcd_keyfile", "", "`file` with the key of -etcd_certfile")

	f.Func("machines", "`names` of the machines to place pods on, joined by commas (default all whose agent is alive)", s.addMachines)
	f.DurationVar(&s.grace, "machine_grace", loops.DefaultGrace, "time for which a machine may be gone before its replicas are replaced")
	return f
}

func (s *settings) addMachines(list string) error {
	if list == "" {
		return nil
	}
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		if err := cluster.CheckMachineName(name); err != nil {
			return err
		}
		if !slices.Contains(s.machines, name) {
			s.machines = append(s.machines, name)
		}
	}
	return nil
}

func parseFlags(args []string) (*settings, error) {
	s := &settings{}
	flags := s.flags()
	if err := cmdline.Parse(flags, args); err != nil {
		return nil, err
	}
	if flags.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q (a list is joined by commas, and a switch is written -flag=false)", flags.Arg(0))
	}
	for _, rule := range []struct {
		holds bool
		text  string
	}{
		{s.api.Port >= 0 && s.api.Port <= 65535, "-port must be from 0 to 65535"},
		{s.embedded.Port >= 0 && s.embedded.Port <= 65535, "-etcd_port must be from 0 to 65535"},
		{s.external.Servers == "" || !cmdline.Given(flags, "etcd_port", "etcd_address"), "-etcd_port and -etcd_address are for the embedded etcd, which -etcd_servers turns off"},
		{(s.api.TLSCertFile == "") == (s.api.TLSKeyFile == ""), "-tls_cert_file and -tls_private_key_file go together"},
		{s.grace > 0, "-machine_grace must be above zero"},
	} {
		if !rule.holds {
			return nil, errors.New(rule.text)
		}
	}
	return s, cmp.Or(s.external.Check(), cmdline.CheckLogDir(), cmdline.LogToStderr(flags))
}
