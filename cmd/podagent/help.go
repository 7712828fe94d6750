package main

import (
	"flag"
	"fmt"
	"io"
	"strings"
)

const usage = `usage: podagent [FLAGS]               run the agent
       podagent check PATH...         check manifests, with no agent
       podagent doctor [FLAGS]        check this machine, and say what to fix
       podagent kubeconfig [FLAGS]    print a kubeconfig for kubectl
       podagent reset [FLAGS]         remove its containers, and keep its data
       podagent sandbox-image         write the sandbox image, for a CRI runtime
       podagent version

Flags take one or two dashes, and _ or - between words. Each is also a variable,
such as PODAGENT_ROOT_DIR for -root_dir; the command line wins.
`

// flagGroups orders the help. Of glog's flags it shows the two that most need.
var flagGroups = []struct{ title, names string }{
	{"Manifests", "config manifest_url file_check_frequency http_check_frequency max_pods allow_privileged runonce"},
	{"Pods", "root_dir hostname_override sync_frequency max_backoff maximum_dead_containers_per_container minimum_container_ttl_duration"},
	{"Images", "registry_qps registry_burst image_pull_progress_deadline image_gc_high_threshold image_gc_low_threshold"},
	{"Docker", "docker_endpoint network_container_image"},
	{"containerd and other CRI runtimes", "container_runtime_endpoint pod_cidr runtime_request_timeout"},
	{"More than one machine", "etcd_servers etcd_cafile etcd_certfile etcd_keyfile node_ip"},
	{"API", "enable_server address port enable_debugging_handlers require_token tls_cert_file tls_private_key_file node_log_dir"},
	{"Logging and version", "v log_dir version"},
}

func printUsage(out io.Writer) {
	var help strings.Builder
	help.WriteString(usage)
	flags := new(settings).allFlags()
	for _, group := range flagGroups {
		fmt.Fprintf(&help, "\n%s:\n", group.title)
		for name := range strings.FieldsSeq(group.names) {
			help.WriteString(describeFlag(flags.Lookup(name)))
		}
	}
	_, _ = io.WriteString(out, help.String())
}

// describeFlag lays a flag out in two columns.
func describeFlag(f *flag.Flag) string {
	const column, width = 30, 80
	kind, text := flag.UnquoteUsage(f)
	switch f.DefValue {
	case "", "0", "0s", "false":
	default:
		text += " (default\u00a0" + strings.Replace(f.DefValue, "m0s", "m", 1) + ")"
	}
	var lines string
	line := "  -" + f.Name + " " + kind
	for i, word := range strings.Split(text, " ") {
		if word = strings.ReplaceAll(word, "\u00a0", " "); i == 0 && len(line) >= column || len(line)+len(word) >= width {
			lines, line = lines+strings.TrimRight(line, " ")+"\n", ""
		}
		line = fmt.Sprintf("%-*s %s", column, line, word)
	}
	return lines + line + "\n"
}
