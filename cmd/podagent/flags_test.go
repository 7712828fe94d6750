package main

import (
	"flag"
	"os"
	"strings"
	"testing"
	"time"

	"podagent/internal/host/cmdline"
)

func TestFlagSpellings(t *testing.T) {
	s, err := parseSettings([]string{"--root-dir", "/a-b", "-sync_frequency=3s", "--enable-server=false", "-config=root-dir", "--v=0", "-max_pods", "7"}, "")
	if err != nil {
		t.Fatal(err)
	}
	if s.agent.RootDir != "/a-b" || s.agent.SyncFrequency != 3*time.Second || s.enableServer || s.config != "root-dir" || s.agent.MaxPods != 7 {
		t.Errorf("got %+v", s)
	}
	if got := flag.Lookup("logtostderr").Value.String(); got != "true" {
		t.Errorf("logtostderr = %s", got)
	}
}

func TestCommandLineReplies(t *testing.T) {
	for args, want := range map[string]struct {
		code int
		text string
	}{
		"version":                      {0, "podagent dev\n"},
		"--version":                    {0, "podagent dev\n"},
		"-help":                        {0, "-manifest_url"},
		"pod.yaml":                     {cmdline.ExitMisused, "goes after -config"},
		"-boot_id_file=x":              {cmdline.ExitMisused, "not defined"},
		"-sync_frequency=0":            {cmdline.ExitMisused, "-sync_frequency must be above zero"},
		"-max_backoff=10":              {cmdline.ExitMisused, "needs a unit"},
		"-tls_cert_file=x":             {cmdline.ExitMisused, "go together"},
		"-image_gc_high_threshold=101": {cmdline.ExitMisused, "from 1 to 100"},
		"-image_gc_high_threshold=70":  {cmdline.ExitMisused, "-image_gc_low_threshold is 80"},
		"-image_gc_low_threshold=70%":  {cmdline.ExitMisused, "with no % sign"},
		"-etcd_servers 10.0.0.1":       {cmdline.ExitMisused, "must list URLs"},
		"-etcd_cafile ca.crt":          {cmdline.ExitMisused, "need -etcd_servers"},
		"-node_ip 10.0.0.2":            {cmdline.ExitMisused, "needs -etcd_servers"},
		"-etcd_servers http://127.0.0.1:1 -node_ip ::1": {cmdline.ExitMisused, "must be an IPv4 address"},
		"-runonce":             {cmdline.ExitMisused, "needs -config"},
		"-root_dir=/dev/null/": {cmdline.ExitFailed, "choose a writable one with -root_dir"},
	} {
		var out strings.Builder
		if code := run(strings.Fields(args), nil, &out, &out); code != want.code || !strings.Contains(out.String(), want.text) {
			t.Errorf("%s: exit %d, %q; want %+v", args, code, out.String(), want)
		}
	}
}

func TestEveryFlagIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/flags.md")
	if err != nil {
		t.Fatal(err)
	}
	new(settings).flags().VisitAll(func(f *flag.Flag) {
		if !strings.Contains(string(page), "`-"+f.Name+"`") {
			t.Errorf("docs/flags.md lacks -%s", f.Name)
		}
	})
}
