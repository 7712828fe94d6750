package main

import (
	"cmp"
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"

	"podagent/cmd/podregistry/internal/controllers"
	"podagent/internal/cluster"
	"podagent/internal/cluster/etcdserver"
	"podagent/internal/host/cmdline"
	"podagent/internal/httpapi/access"
)

// settings is the command line, sorted by the part that each flag is for.
type settings struct {
	api      access.Config
	embedded etcdserver.Config
	external cluster.Connection

	machines     []string
	grace        time.Duration
	printVersion bool
	warnings     []string
}

func (s *settings) flags() *flag.FlagSet {
	f := cmdline.NewFlagSet()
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
	f.DurationVar(&s.grace, "machine_grace", controllers.DefaultGrace, "time for which a machine may be gone before its replicas are replaced")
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
	if s.printVersion {
		return s, nil
	}
	env := cmdline.ProcessEnvironment("podregistry")
	s.warnings = env.Misspelt(flags)
	origins, err := env.Apply(flags)
	if err != nil {
		return nil, err
	}
	return s, origins.Explain(cmp.Or(
		cmdline.Require(s.api.Port >= 0 && s.api.Port <= 65535, "-port must be from 0 to 65535"),
		cmdline.Require(s.embedded.Port >= 0 && s.embedded.Port <= 65535, "-etcd_port must be from 0 to 65535"),
		cmdline.Require(s.external.Servers == "" || !cmdline.Given(flags, "etcd_port", "etcd_address"), "-etcd_port and -etcd_address are for the embedded etcd, which -etcd_servers turns off"),
		cmdline.Require((s.api.TLSCertFile == "") == (s.api.TLSKeyFile == ""), "-tls_cert_file and -tls_private_key_file go together"),
		cmdline.Require(s.grace > 0, "-machine_grace must be above zero"),
		s.external.Check(), cmdline.CheckLogDir(), cmdline.LogToStderr(flags),
	))
}
