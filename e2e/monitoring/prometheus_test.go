//go:build e2e

package monitoring

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"podagent/internal/testkit"
	"podagent/internal/testkit/node"
)

func shipped(t testing.TB, name string) string {
	return filepath.Join(testkit.RepoRoot(t), "deploy", "prometheus", name)
}

func promtool(t testing.TB, input string, args ...string) {
	t.Helper()
	command := exec.Command("promtool", args...)
	command.Stdin = strings.NewReader(input)
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", strings.Join(args, " "), err, output)
	}
}

type prometheus struct {
	*node.Node
	url string
}

// startPrometheus runs a shipped configuration, changed only in its target and its pace.
func startPrometheus(n *node.Node, config, target string) prometheus {
	dir := n.TempDir()
	_, address, _ := strings.Cut(n.URL, "://")
	edit := strings.NewReplacer(target, address, "_interval: 15s", "_interval: 2s")
	for name, from := range map[string]string{
		config:              shipped(n.TB, config),
		"alerts.yml":        shipped(n.TB, "alerts.yml"),
		"podagent-token":    filepath.Join(n.Root, "tokens", "read"),
		"podagent-cert.pem": filepath.Join(n.Root, "tls", "cert.pem"),
	} {
		content, err := os.ReadFile(from)
		n.Must(err)
		if name == config && !strings.Contains(string(content), target) {
			n.Fatalf("%s no longer scrapes %s", config, target)
		}
		n.Must(os.WriteFile(filepath.Join(dir, name), []byte(edit.Replace(string(content))), 0o600))
	}
	promtool(n.TB, "", "check", "config", filepath.Join(dir, config))

	listen := fmt.Sprint("127.0.0.1:", testkit.FreePort(n.TB))
	command := exec.Command("prometheus", "--config.file", filepath.Join(dir, config), "--storage.tsdb.path", filepath.Join(dir, "data"), "--web.listen-address", listen)
	var log strings.Builder
	command.Stderr, command.SysProcAttr = &log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	n.Must(command.Start())
	n.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
		if n.Failed() {
			n.Logf("the log of Prometheus with %s:\n%s", config, &log)
		}
	})
	return prometheus{Node: n, url: "http://" + listen}
}

// await waits until a query gives one value, from low to high.
func (p prometheus) await(query string, low, high float64) {
	p.Helper()
	var last node.Reply
	held := false
	defer func() {
		if !held {
			p.Logf("the last answer: %s", last.Body)
		}
	}()
	p.Eventually(fmt.Sprintf("%s is from %g to %g", query, low, high), func() bool {
		last, _ = p.Fetch("GET", p.url+"/api/v1/query?query="+url.QueryEscape(query), "")
		var answer struct {
			Data struct {
				Result []struct{ Value [2]json.Number }
			}
		}
		if json.Unmarshal([]byte(last.Body), &answer) != nil || len(answer.Data.Result) != 1 {
			return false
		}
		value, err := strconv.ParseFloat(answer.Data.Result[0].Value[1].String(), 64)
		held = err == nil && low <= value && value <= high
		return held
	})
}

func (p prometheus) awaitValue(query string, want float64) {
	p.Helper()
	p.await(query, want, want)
}
