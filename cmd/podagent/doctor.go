package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"podagent/agent"
	"podagent/agent/container"
	"podagent/agent/source"
	"podagent/critools"
	"podagent/internal/doctor"
	"podagent/internal/rootdir"
	"podagent/manifests"
)

const doctorUsage = `usage: podagent doctor [FLAGS]

Checks that this machine can run the agent, and says what to fix. It changes
nothing, and exits with 1 if a check fails.
`

// enginePatience bounds all the questions to the engine.
const enginePatience = 15 * time.Second

func runDoctor(args []string, stdout, stderr io.Writer) int {
	s, code := parseCommand("doctor", doctorUsage, args, stdout, stderr)
	if s == nil {
		return code
	}
	report := &doctor.Report{Out: stdout}
	if s.serviceFile != "" {
		report.Add("settings", doctor.Passed("those of the service, in %s", s.serviceFile))
	}
	for _, warning := range s.warnings {
		report.Add("settings", doctor.Finding{Verdict: doctor.Warning, Text: warning})
	}
	s.examineEngine(report)
	report.Add("cgroups", doctor.Cgroups("/sys/fs/cgroup"))
	report.Add("permissions", doctor.Permissions(os.Geteuid(), s.cri.Endpoint != ""))
	holder := 0
	if root, err := rootdir.Find(s.agent.RootDir); err != nil {
		report.Add("root directory", failure(err, "choose a writable one with -root_dir"))
	} else {
		holder = rootdir.Holder(root)
		report.Add("root directory", doctor.RootDir(root, holder)...)
	}
	if s.enableServer {
		report.Add("port", doctor.Port(s.server.Address, s.server.Port, holder))
	}
	if s.server.TLSCertFile != "" {
		_, err := tls.LoadX509KeyPair(s.server.TLSCertFile, s.server.TLSKeyFile)
		report.Add("certificate", outcome(s.server.TLSCertFile, err, "give a PEM certificate and its key in -tls_cert_file and -tls_private_key_file"))
	}
	declared := s.examineManifests(report)
	services := outcome("the kernel takes the nftables rules of Services", agent.CheckServices(), "")
	if services.Verdict == doctor.Failure && !slices.ContainsFunc(declared, func(o manifests.Object) bool { return o.Key().Kind == manifests.KindService }) {
		services.Verdict = doctor.Warning
	}
	report.Add("services", services)
	if !report.Conclude() {
		return exitFailed
	}
	return 0
}

func failure(err error, fix string) doctor.Finding {
	return doctor.Finding{Verdict: doctor.Failure, Text: err.Error(), Fix: fix}
}

func outcome(text string, err error, fix string) doctor.Finding {
	if err != nil {
		return failure(err, fix)
	}
	return doctor.Passed("%s", text)
}

// examineEngine takes a copy of the settings: an owner with no files has no
// logs to rotate, and -pod_cidr would be written to the runtime.
func (s settings) examineEngine(report *doctor.Report) {
	podCIDR := s.cri.PodCIDR
	s.agent.RootDir, s.cri.PodCIDR = os.DevNull, netip.Prefix{}
	runtime, err := s.openRuntime()
	if err != nil {
		report.Add("engine", failure(err, "correct -docker_endpoint, DOCKER_HOST or -container_runtime_endpoint"))
		return
	}
	defer func() { _ = runtime.Close() }()
	ctx, cancel := context.WithTimeout(context.Background(), enginePatience)
	defer cancel()
	cri, usesCRI := runtime.(*critools.Runtime)
	version, err := runtime.Version(ctx)
	fix := "install and start Docker (systemctl start docker), or name containerd's socket in -container_runtime_endpoint"
	if errors.Is(err, container.ErrPermission) {
		fix = "run as root, or as a user who may write to " + runtime.SocketPath()
	} else if usesCRI {
		fix = "start the runtime (systemctl start containerd), with cri not among disabled_plugins in its config.toml"
	}
	report.Add("engine", outcome(fmt.Sprintf("%s %s, API %s", version.Name, version.Version, version.APIVersion), err, fix))
	if err != nil || !usesCRI {
		return
	}
	text, err := cri.CheckNetwork(ctx)
	network := outcome(text, err, "")
	if err != nil && podCIDR.IsValid() {
		network.Verdict, network.Fix = doctor.Warning, "nothing, if the runtime has a conf_template that -pod_cidr fills in at the agent's first start"
	}
	report.Add("pod network", network)
	text, err = cri.CheckSandboxImage(ctx)
	report.Add("sandbox image", outcome(text, err, ""))
}

// examineManifests returns what -config declares.
func (s *settings) examineManifests(report *doctor.Report) []manifests.Object {
	const check = "manifests"
	if s.manifestURL != "" {
		_, err := source.NewURL(source.URLConfig{URL: s.manifestURL, PollEvery: s.httpCheckFrequency})
		report.Add(check, outcome("-manifest_url is well formed, and was not fetched", err, "correct -manifest_url"))
	}
	if s.config == "" {
		report.Add(check, doctor.Passed("there is no -config to check"))
		return nil
	}
	if _, err := os.Stat(s.config); err != nil {
		report.Add(check, failure(err, "make that directory, or correct -config"))
		return nil
	}
	var problems strings.Builder
	c := newChecker(nil, io.Discard, &problems)
	c.allowPrivileged, c.maxPods = s.agent.AllowPrivileged, s.agent.MaxPods
	c.path(s.config)
	for line := range strings.Lines(problems.String()) {
		kind, text, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
		if kind == "error" {
			report.Add(check, failure(errors.New(text), "correct the file; until then the agent keeps its last good version"))
		} else {
			report.Add(check, doctor.Finding{Verdict: doctor.Warning, Text: text})
		}
	}
	if !c.failed {
		report.Add(check, doctor.Passed("%s declares %s", s.config, countObjects(c.objects)))
	}
	return c.objects
}
