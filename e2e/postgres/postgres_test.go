//go:build e2e

package postgres

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"podagent/internal/testkit"
	"podagent/internal/testkit/node"
)

// slipLasts is how long a slip goes unmended: longer than the agent waits before a removal.
const slipLasts = 3 * time.Second

const typo = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: other}\n"

var steps = []struct {
	name string
	// undisturbed says that the same server must still run afterwards.
	undisturbed bool
	run         func(*rig)
}{
	{"crash with the image's VOLUME", false, func(r *rig) { r.kill("container") }},
	{"moved root directory", false, (*rig).moveRoot},
	{"crash after a rebuild of the tag", false, func(r *rig) {
		r.image.build(r.TB, 2)
		if r.kill("container"); !strings.HasPrefix(r.name(), "build 1 ") {
			r.Errorf("the crash brought %s", r.name())
		}
	}},

	{"moved into a file with a typo", true, func(r *rig) { r.slip("other.yaml", r.moveIntoBrokenFile) }},
	{"moved into a file with a typo while the agent is stopped", true, func(r *rig) {
		r.slip("other.yaml", func() {
			r.Stop()
			r.moveIntoBrokenFile()
			r.Start()
		})
	}},
	{"slow checkout", true, func(r *rig) {
		r.Must(os.Remove(filepath.Join(r.Config, "db.yaml")))
		for i := range 8 {
			r.WriteFile(fmt.Sprint("checkout", i, ".yaml"), fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: checkout%d}}", i))
			time.Sleep(slipLasts / 6)
		}
	}},
	{"written with > and then >>", true, func(r *rig) {
		r.WriteFile("db.yaml", r.surroundings(r.good))
		time.Sleep(time.Second)
		file, err := os.OpenFile(filepath.Join(r.Config, "db.yaml"), os.O_WRONLY|os.O_APPEND, 0)
		r.Must(err)
		defer file.Close()
		_, err = file.WriteString(r.database(r.good))
		r.Must(err)
	}},
	{"wrong apiVersion", true, func(r *rig) {
		if r.kind == "Pod" {
			r.misspell("v1, kind: Pod", "core/v1, kind: Pod", "core/v1")
		} else {
			r.misspell("apps/v1", "apps.k8s.io/v1", "apps.k8s.io/v1")
		}
	}},
	{"namepsace", true, func(r *rig) { r.misspell("namespace:", "namepsace:", "namepsace") }},
	{"misspelt field", true, func(r *rig) { r.misspell("workingDir:", "workdir:", "workdir") }},

	{"variable over 128 KiB", true, func(r *rig) { r.badEdit("SETTING", func(v *version) { v.setting = strings.Repeat("x", 129<<10) }) }},
	{"misspelt sysctl", false, func(r *rig) {
		r.badEdit("somaxcon", func(v *version) { v.pod = `securityContext: {sysctls: [{name: net.core.somaxcon, value: "512"}]},` })
	}},
	{"command that does not exist", false, func(r *rig) { r.misspellCommand("postgress") }},
	{"taken host port, and then the sandbox dies", false, func(r *rig) {
		port := testkit.FreePort(r.TB)
		holder, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		r.Must(err)
		// It outlasts the step, which ends with the edit still declared.
		r.Cleanup(func() { _ = holder.Close() })
		r.badEdit(fmt.Sprint(port), func(v *version) {
			v.container = fmt.Sprintf("ports: [{containerPort: 5432, hostPort: %d, hostIP: 127.0.0.1}],", port)
		})
		r.kill("sandbox")
	}},
	{"good edit, and at once a bad one", false, func(r *rig) {
		r.good.edition++
		earlier := len(r.Log())
		r.declare(r.good)
		r.Eventually("the agent acts on the edit", func() bool { return len(r.Log()) > earlier })
		r.misspellCommand("psotgres")
	}},
	{"labels and selector together", false, func(r *rig) {
		r.good.label = "renamed"
		r.good.edition++
		r.restore()
	}},
}

func TestEveryCommittedRowIsKept(t *testing.T) {
	buildContext := buildContext(t)
	// A bare pod is edited in place, and a Deployment's is replaced.
	for _, kind := range []string{"Pod", "Deployment"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, kind, buildContext)
			for _, step := range steps {
				passed := t.Run(step.name, func(inner *testing.T) {
					r.TB = inner
					defer func() { r.TB = t }()
					before := r.postmaster()
					step.run(r)
					r.verify()
					r.restore()
					if step.undisturbed && r.postmaster() != before {
						inner.Error("the server was restarted")
					}
				})
				if !passed {
					return
				}
			}
			t.Logf("%d rows were committed and kept", len(r.writer.acknowledged()))
		})
	}
}

var advice = regexp.MustCompile("`podagent (reset [^`]+)`")

func (r *rig) moveRoot() {
	r.Stop()
	r.Must(os.Rename(r.Root, r.movedTo))
	r.Root = r.movedTo
	ctx, cancel := context.WithTimeout(r.Context(), 30*time.Second)
	defer cancel()
	refusal, err := exec.CommandContext(ctx, node.Binary(), r.Arguments()...).CombinedOutput()
	r.verify()
	match := advice.FindSubmatch(refusal)
	if err == nil || match == nil {
		r.Fatalf("the agent did not refuse with a command: %v\n%s", err, refusal)
	}
	if output, err := exec.Command(node.Binary(), strings.Fields(string(match[1]))...).CombinedOutput(); err != nil {
		r.Fatalf("%s: %v\n%s", match[0], err, output)
	}
	r.Start()
}

func (r *rig) moveIntoBrokenFile() {
	r.WriteFile("db.yaml", r.surroundings(r.good))
	r.WriteFile("other.yaml", typo+r.database(r.good))
}

// slip makes a change that the agent must complain of, and leaves it for a while.
func (r *rig) slip(complaint string, change func()) {
	r.complains(complaint, change)
	time.Sleep(slipLasts)
	r.verify()
	r.declare(r.good)
	r.Must(os.RemoveAll(filepath.Join(r.Config, "other.yaml")))
}

func (r *rig) misspell(right, wrong, complaint string) {
	r.slip(complaint, func() { r.WriteFile("db.yaml", strings.Replace(r.manifest(r.good), right, wrong, 1)) })
}

// badEdit declares a version that cannot run, and waits until the agent has found that out and a good one serves.
func (r *rig) badEdit(complaint string, spoil func(*version)) {
	bad := r.good
	bad.edition = 0
	spoil(&bad)
	r.complains(complaint, func() { r.declare(bad) })
	if r.verify(); strings.HasSuffix(r.name(), "edition 0") {
		r.Fatal("the edit that cannot run serves")
	}
}

func (r *rig) misspellCommand(name string) {
	r.badEdit(name, func(v *version) { v.container = "command: [" + name + "]," })
}
