//go:build e2e

package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"podagent/internal/cluster"
	"podagent/internal/host/cmdline"
	"podagent/internal/testkit"
	"podagent/internal/testkit/etcdtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// program is podregistry, run in the test's process.
type program struct {
	url            string
	stdout, stderr strings.Builder
	cancel         context.CancelFunc
	wait           func() int
}

func start(t *testing.T, root string, args ...string) *program {
	port := strconv.Itoa(testkit.FreePort(t))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	p, code := &program{url: "http://127.0.0.1:" + port, cancel: cancel}, make(chan int, 1)
	p.wait = sync.OnceValue(func() int { return <-code })
	go func() {
		code <- run(ctx, append([]string{"--root-dir", root, "-port", port, "-hostname_override", "here"}, args...), &p.stdout, &p.stderr)
	}()
	t.Cleanup(func() { p.wait() })
	return p
}

func (p *program) stop(t *testing.T) {
	t.Helper()
	if p.cancel(); p.wait() != 0 {
		t.Fatalf("exit status %d: %s", p.wait(), &p.stderr)
	}
}

func (p *program) call(method, path, body string) string {
	request, _ := http.NewRequest(method, p.url+path, strings.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	reply, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}).Do(request)
	if err != nil {
		return err.Error()
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(reply.Body)
	return fmt.Sprint(reply.StatusCode, " ", string(text))
}

func (p *program) waitToLead(t *testing.T) {
	t.Helper()
	name := strings.Replace(p.url, "http://127.0.0.1", "here", 1)
	testkit.Eventually(t, name+" to lead", func() bool { return strings.Contains(p.call("GET", "/leader", ""), strconv.Quote(name)) })
}

func TestEmbeddedEtcdKeepsPodsAndAdmitsThePrintedCommand(t *testing.T) {
	root := filepath.Join(t.TempDir(), "it's here")
	embedded := []string{"-etcd_address", "127.0.0.1", "-etcd_port", strconv.Itoa(testkit.FreePort(t))}
	first := start(t, root, embedded...)
	first.waitToLead(t)
	const pod = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"web"},"spec":{"containers":[{"name":"web","image":"nginx"}]}}`
	if reply := first.call("POST", "/api/v1beta1/pods", pod); !strings.HasPrefix(reply, "201") {
		t.Fatal(reply)
	}
	if twin := start(t, root, embedded...); twin.wait() != cmdline.ExitFailed || !strings.Contains(twin.stderr.String(), "locked by another podregistry") {
		t.Errorf("a second on the same directory: %d, %s", twin.wait(), &twin.stderr)
	}
	first.stop(t)

	second := start(t, root, embedded...)
	second.waitToLead(t)
	if reply := second.call("GET", "/api/v1beta1/pods/web", ""); !strings.HasPrefix(reply, "200") || !strings.Contains(reply, "nginx") {
		t.Errorf("after a restart: %s", reply)
	}
	_, command, _ := strings.Cut(first.stdout.String(), "  podagent ")
	printed, err := exec.Command("sh", "-c", `printf '%s\n' `+command).Output()
	must(t, err)
	// The agent's etcd flags are ours too.
	agent, flags := new(settings), strings.Split(strings.TrimSpace(string(printed)), "\n")
	must(t, agent.flags().Parse(flags))
	client, err := agent.external.Dial()
	must(t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if stored, err := client.Get(ctx, cluster.IndexPrefix+"web"); err != nil || stored.Count != 1 {
		t.Errorf("with %q: %v, %v", flags, stored, err)
	}
	second.stop(t)
}

func TestExternalEtcdIsAwaitedAndANewerFormatIsFatal(t *testing.T) {
	etcd := etcdtest.Start(t)
	etcd.Stop()
	root := t.TempDir()
	waiting := start(t, root, "-etcd_servers", etcd.URL())
	testkit.Eventually(t, "a 503", func() bool { return strings.HasPrefix(waiting.call("GET", "/healthz", ""), "503") })
	for _, path := range []string{"/healthz", "/leader", "/api/v1beta1/pods"} {
		if reply := waiting.call("GET", path, ""); !strings.HasPrefix(reply, "503") || !strings.Contains(reply, "connection refused") {
			t.Errorf("%s with no etcd: %s", path, reply)
		}
	}
	etcd.Start()
	waiting.waitToLead(t)
	waiting.stop(t)
	if waiting.stdout.Len() > 0 {
		t.Errorf("with no embedded etcd it printed %s", &waiting.stdout)
	}

	_, err := etcd.Client().Put(t.Context(), cluster.FormatKey, strconv.Itoa(cluster.FormatVersion+1))
	must(t, err)
	if old := start(t, root, "-etcd_servers", etcd.URL()); old.wait() != cmdline.ExitFailed || !strings.Contains(old.stderr.String(), "upgrade") {
		t.Errorf("on a newer format: %d, %s", old.wait(), &old.stderr)
	}

	etcd.Stop()
	start(t, root, "-etcd_servers", etcd.URL()).stop(t)

	late := start(t, root, "-etcd_servers", etcd.URL())
	testkit.Eventually(t, "a 503", func() bool { return strings.HasPrefix(late.call("GET", "/healthz", ""), "503") })
	etcd.Start()
	if late.wait() != cmdline.ExitFailed || !strings.Contains(late.stderr.String(), "upgrade") {
		t.Errorf("on a newer format that comes late: %d, %s", late.wait(), &late.stderr)
	}
}

func TestBadFlags(t *testing.T) {
	t.Cleanup(func() { _ = flag.Set("log_dir", "") })
	for _, test := range [][2]string{
		{"-etcd_servers http://127.0.0.1:1 -etcd_port 2379", "for the embedded etcd"},
		{"-etcd_servers http://127.0.0.1:1 --etcd-address 127.0.0.1", "for the embedded etcd"},
		{"-etcd_servers 127.0.0.1:1", "must list URLs"},
		{"-etcd_cafile ca.crt", "need -etcd_servers"},
		{"-etcd_port 65536", "-etcd_port must be"},
		{"-port -1", "-port must be"},
		{"-machines a,,b", "cannot name a machine"},
		{"-machines a/b", "cannot name a machine"},
		{"-machines a b", `unexpected argument "b"`},
		{"-machine_grace 0s", "above zero"},
		{"-machine-grace 5", "needs a unit"},
		{"-tls_cert_file cert.pem", "go together"},
		{"-log_dir /dev/null", "a directory that exists"},
	} {
		if _, err := parseFlags(strings.Fields(test[0])); err == nil || !strings.Contains(err.Error(), test[1]) {
			t.Errorf("%s: got %v, want %q", test[0], err, test[1])
		}
	}
}

func TestVariablesSetWhatTheCommandLineHasNot(t *testing.T) {
	for name, value := range map[string]string{"MACHINE_GRACE": "7s", "ETCD_PORT": "1", "VERSION": "v1", "MACHINE": "a", "PORT": "tcp://10.0.0.1:80"} {
		t.Setenv("PODREGISTRY_"+name, value)
	}
	s, err := parseFlags([]string{"-etcd_port=2"})
	if err != nil || s.grace != 7*time.Second || s.embedded.Port != 2 || s.api.Port != 8080 || s.printVersion ||
		!slices.Equal(s.warnings, []string{"PODREGISTRY_MACHINE is ignored: did you mean PODREGISTRY_MACHINES?"}) {
		t.Errorf("got %+v, %v", s, err)
	}
	for value, want := range map[string]string{"7": `"7" for PODREGISTRY_MACHINE_GRACE`, "0s": "-machine_grace is set by PODREGISTRY_MACHINE_GRACE"} {
		t.Setenv("PODREGISTRY_MACHINE_GRACE", value)
		if _, err := parseFlags(nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", value, err, want)
		}
	}
}

func TestMachinesAreACommaList(t *testing.T) {
	s, err := parseFlags([]string{"--machines=a, b,a", "-machines", "c"})
	if err != nil || !slices.Equal(s.machines, []string{"a", "b", "c"}) {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestHelpVersionAndMisuse(t *testing.T) {
	output := func(arg string, want int) string {
		var out strings.Builder
		if code := run(t.Context(), []string{arg}, &out, &out); code != want {
			t.Errorf("%s: exit status %d", arg, code)
		}
		return out.String()
	}
	help := output("help", 0)
	new(settings).flags().VisitAll(func(f *flag.Flag) {
		if f.Usage != "" && !strings.Contains(help, "  -"+f.Name+" ") {
			t.Errorf("the help lacks -%s", f.Name)
		}
	})
	if got := output("version", 0); got != "podregistry dev\n" {
		t.Errorf("version: %q", got)
	}
	if got := output("-nope", cmdline.ExitMisused); !strings.Contains(got, "-nope; see podregistry -help") {
		t.Errorf("unknown flag: %q", got)
	}
}
