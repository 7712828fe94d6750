//go:build e2e

package survival

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"podagent/internal/testkit"
)

// killWhileWriting kills the agent at a moment when the temporary file exists, and reports whether that was left behind.
func (r rig) killWhileWriting(temporary string) bool {
	r.Helper()
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	r.Must(err)
	events := os.NewFile(uintptr(fd), "inotify")
	defer func() { _ = events.Close() }()
	_, err = unix.InotifyAddWatch(fd, filepath.Dir(temporary), unix.IN_OPEN)
	r.Must(err)
	r.Must(events.SetReadDeadline(time.Now().Add(time.Minute)))
	exists := func() bool {
		_, err := os.Stat(temporary)
		return err == nil
	}
	for buffer := make([]byte, 4096); ; {
		length, err := events.Read(buffer)
		r.Must(err)
		if bytes.Contains(buffer[:length], []byte(filepath.Base(temporary))) && exists() {
			r.Kill()
			return exists()
		}
	}
}

func TestKillDuringAWriteToTheStore(t *testing.T) {
	r := newRig(t)
	// An annotation changes the pod's record and restarts nothing. Its size makes the writes last.
	post := func(serial int) string {
		annotations := fmt.Sprintf(`name: web, annotations: {serial: "%d", ballast: %s}`, serial, strings.Repeat("x", 100_000))
		return configMap(fmt.Sprintf("left-%d-map", serial), "") + configMap(fmt.Sprintf("right-%d-map", serial), "") +
			strings.Replace(r.pod("web", "hello"), "name: web", annotations, 1)
	}
	r.Start()
	r.Apply(post(0))
	undisturbed := r.witness("web")

	sent, acknowledged := 0, map[int]bool{}
	postUntilRefused := func(url string) {
		for {
			sent++
			if reply, err := r.Fetch("POST", url, post(sent)); err != nil || reply.Status != http.StatusOK {
				return
			}
			acknowledged[sent] = true
		}
	}
	// The catalog is both appended to and replaced.
	catalog := filepath.Join(r.Root, "catalog.json")
	for _, file := range []string{r.stateFiles("/pod.json")[0] + ".new", catalog + ".new", catalog} {
		for landed, tries := 0, 0; landed < 3; tries++ {
			if tries == 100 {
				t.Fatalf("only %d of %d kills landed in a write of %s", landed, tries, file)
			}
			r.Apply(post(sent + 1))
			sent++
			acknowledged[sent] = true
			refused, url := make(chan struct{}), r.URL+"/manifests"
			go func() {
				defer close(refused)
				postUntilRefused(url)
			}()
			if r.killWhileWriting(file) {
				landed++
			}
			<-refused
			r.Start()
			declared := r.Get("/manifests")
			for serial := range sent + 1 {
				left, right := strings.Contains(declared, fmt.Sprintf("left-%d-", serial)), strings.Contains(declared, fmt.Sprintf("right-%d-", serial))
				if left != right || acknowledged[serial] && !left {
					t.Fatalf("post %d: acknowledged is %t, and its two objects are there: %t, %t", serial, acknowledged[serial], left, right)
				}
			}
		}
	}
	r.Apply(post(0))
	r.awaitGreeting("web", "hello")
	undisturbed()
	r.Eventually("no temporary file is left", func() bool { return len(r.stateFiles(".new")) == 0 })
	if damaged := r.stateFiles(".damaged"); len(damaged) > 0 {
		t.Errorf("the kills damaged %q", damaged)
	}
}

func TestDamagedStateStopsNoPod(t *testing.T) {
	r := newRig(t)
	// Manifests on a mount of their own make the agent keep a record of it.
	r.mountTmpfs(r.Config, "size=1m")
	r.WriteFile("filed.yaml", r.pod("filed", "from a file"))
	posted := configMap("settings", "from config") + r.deployment("replica", "from a template") +
		r.podWith("posted", "", "args: [serve], env: [{name: MESSAGE, valueFrom: {configMapKeyRef: {name: settings, key: value}}}]") +
		"---\n{apiVersion: v1, kind: Service, metadata: {name: front}, spec: {selector: {app: replica}, ports: [{port: 80, targetPort: 8080}]}}\n"
	r.Start()
	r.Apply(posted)
	r.awaitGreeting("filed", "from a file")
	undisturbed := r.witness("")

	damages := map[string]func([]byte) []byte{
		"truncated": func(content []byte) []byte { return content[:min(len(content)/2, 15)] },
		"garbage":   func(content []byte) []byte { return bytes.Repeat([]byte("\x00\xff{"), len(content)/3) },
		"empty":     func([]byte) []byte { return nil },
	}
	for _, kind := range []struct {
		pattern string
		// told is how the events, or else the log, name the file.
		told     string
		setAside bool
	}{
		{"catalog.json", "catalog.json.damaged", true},
		{"pods/*/pod.json", "pod.json.damaged", true},
		{"pods/*/config/*.json", ".json.damaged", true},
		{"services.json", "services.json.damaged", true},
		{"sources/config-mount.json", "config-mount.json.damaged", true},
		{"tokens/*", "tokens/admin", false},
		{"tls/*.pem", "tls/cert.pem", false},
	} {
		for how, damage := range damages {
			t.Logf("%s: %s", kind.pattern, how)
			r.Stop()
			files, _ := filepath.Glob(filepath.Join(r.Root, kind.pattern))
			if len(files) == 0 {
				t.Fatalf("no file matches %s", kind.pattern)
			}
			written := map[string][]byte{}
			for _, file := range files {
				content, err := os.ReadFile(file)
				r.Must(err)
				written[file] = damage(content)
				r.Must(os.WriteFile(file, written[file], 0o600))
			}
			logged := len(r.Log())
			r.Start()
			r.Eventually("the damage is reported", func() bool { return strings.Contains(r.Get("/events")+r.Log()[logged:], kind.told) })
			r.awaitGreeting("filed", "from a file")
			r.awaitGreeting("posted", "from config")
			// Only the catalog knows a posted workload or Service. Posted again, they take their pods back.
			r.Apply(posted)
			for file, damaged := range written {
				r.Eventually(file+" is written anew", func() bool {
					content, err := os.ReadFile(file)
					return err == nil && !bytes.Equal(content, damaged)
				})
			}
			undisturbed()
			for file, damaged := range written {
				if kept, err := os.ReadFile(file + ".damaged"); kind.setAside && (err != nil || !bytes.Equal(kept, damaged)) {
					t.Errorf("%s (%s) was not set aside: %v", file, how, err)
				}
			}
		}
	}
	r.crash("posted")
	r.awaitGreeting("posted", "from config")
}

func TestDamagedImageLedgerStopsNoPod(t *testing.T) {
	image := testkit.Registry{Runnable: true}.Start(t) + "/app:1"
	r := newRig(t)
	r.Start()
	r.Apply(rig{r.Node, image}.podWith("web", "", "command: [/demo, serve], env: [{name: MESSAGE, value: pulled}]"))
	ledger := filepath.Join(r.Root, "images.json")
	r.Eventually("the pull is recorded", func() bool {
		content, _ := os.ReadFile(ledger)
		return bytes.Contains(content, []byte(image))
	})
	undisturbed := r.witness("web")
	r.Stop()
	r.Must(os.WriteFile(ledger, []byte(`{"version": 1, "da`), 0o600))
	r.Start()
	r.AwaitBody("/events", "images.json.damaged")
	r.awaitGreeting("web", "pulled")
	undisturbed()
	r.crash("web")
	r.awaitGreeting("web", "pulled")
}
