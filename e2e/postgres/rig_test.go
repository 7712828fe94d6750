//go:build e2e

package postgres

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"podagent/internal/testkit"
	"podagent/internal/testkit/node"
)

func TestMain(m *testing.M) {
	os.Exit(node.WithBinary(func() int { return testkit.WithDocker(m.Run) }))
}

// rig is an agent with one database, and a client that writes to it throughout.
type rig struct {
	*node.Node
	// kind is that of the object that runs the database.
	kind    string
	image   *image
	port    int
	writer  writer
	good    version
	movedTo string
}

// version is what varies between the edits of db.yaml.
type version struct {
	edition int
	label   string
	// setting is a ConfigMap's value, which the server gets as a variable.
	setting string
	// pod and container are further members, each followed by a comma.
	pod, container string
}

func newRig(t *testing.T, kind, buildContext string) *rig {
	r := &rig{kind: kind, image: newImage(t, buildContext), port: testkit.FreeNodePort(t), good: version{edition: 1, label: "db", setting: "small"}}
	r.Node = node.OnDocker(t, "-max_backoff=1s")
	r.LogLines, r.movedTo = 60, filepath.Join(r.Dir, "moved")
	testkit.CleanUpOwner(t, r.movedTo)
	t.Cleanup(r.Kill)
	r.image.build(t, 1)
	r.declare(r.good)
	r.Start()
	r.awaitAnswer("create table if not exists rows (id int primary key)")

	ctx, stop := context.WithCancel(t.Context())
	var writing sync.WaitGroup
	writing.Go(func() { r.writer.run(ctx, r.address()) })
	t.Cleanup(func() {
		stop()
		writing.Wait()
	})
	return r
}

func (r *rig) address() string { return fmt.Sprint("127.0.0.1:", r.port) }

// surroundings returns the objects that the database needs.
func (r *rig) surroundings(v version) string {
	return fmt.Sprintf(`---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {value: %s}}
---
{apiVersion: v1, kind: Service, metadata: {name: db, annotations: {podagent/host-ip: 127.0.0.1}},
  spec: {type: NodePort, selector: {app: %s}, ports: [{port: 5432, nodePort: %d}]}}
`, v.setting, v.label, r.port)
}

func (r *rig) database(v version) string {
	spec := fmt.Sprintf(`{%s terminationGracePeriodSeconds: 3, volumes: [{name: data, persistentVolumeClaim: {claimName: data}}],
  containers: [{%s name: postgres, image: %q, workingDir: /var/lib/postgresql, volumeMounts: [{name: data, mountPath: /var/lib/postgresql}],
    env: [{name: EDITION, value: "%d"}, {name: SETTING, valueFrom: {configMapKeyRef: {name: settings, key: value}}}],
    readinessProbe: {tcpSocket: {port: 5432}, periodSeconds: 1}}]}`, v.pod, v.container, r.image.tag, v.edition)
	if r.kind == "Pod" {
		return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: db, namespace: default, labels: {app: %s}}, spec: %s}\n", v.label, spec)
	}
	return fmt.Sprintf(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: db, namespace: default}, spec: {selector: {matchLabels: {app: %s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: %s}}}
`, v.label, spec)
}

func (r *rig) manifest(v version) string { return r.surroundings(v) + r.database(v) }

func (r *rig) declare(v version) { r.WriteFile("db.yaml", r.manifest(v)) }

func (r *rig) awaitAnswer(sql string) (values []string) {
	r.Helper()
	r.Eventually("the database answers "+sql, func() bool {
		var err error
		values, err = ask(r.address(), sql)
		return err == nil
	})
	return values
}

// postmaster tells one run of the server from the next.
func (r *rig) postmaster() string {
	r.Helper()
	return r.awaitAnswer("select pg_postmaster_start_time()")[0]
}

func (r *rig) name() string {
	r.Helper()
	return r.awaitAnswer("show cluster_name")[0]
}

// verify waits for new commits, and checks that every earlier one is there and that no two servers have met.
func (r *rig) verify() {
	r.Helper()
	before := len(r.writer.acknowledged())
	r.Eventually("rows are committed again", func() bool { return len(r.writer.acknowledged()) > before+1 })
	acknowledged, stored := r.writer.acknowledged(), map[string]bool{}
	for _, row := range r.awaitAnswer("select id from rows") {
		stored[row] = true
	}
	if lost := slices.DeleteFunc(slices.Clone(acknowledged), func(row string) bool { return stored[row] }); len(lost) > 0 {
		r.Fatalf("%d of %d committed rows are lost, from row %s on", len(lost), len(acknowledged), lost[0])
	}
	claim := filepath.Join(r.Root, "claims/default/data")
	if _, err := os.Stat(filepath.Join(claim, "second")); err == nil {
		r.Fatal("a second postmaster was started on the claim")
	}
	if _, err := os.Stat(filepath.Join(claim, "data/PG_VERSION")); err != nil {
		r.Fatalf("the data is not in the claim: %v", err)
	}
}

// restore declares the good version, and waits until it serves.
func (r *rig) restore() {
	r.Helper()
	r.declare(r.good)
	r.Eventually("the good version serves", func() bool { return strings.HasSuffix(r.name(), fmt.Sprint("edition ", r.good.edition)) })
	r.verify()
}

// kill ends the database's container or sandbox behind the agent's back, and waits for the next server.
func (r *rig) kill(role string) {
	r.Helper()
	before := r.postmaster()
	listing := testkit.Docker(r.TB, "ps", "--filter=label=podagent.owner="+r.Root, "--filter=label=podagent.role="+role, `--format={{.Label "io.kubernetes.pod.name"}} {{.ID}}`)
	for line := range strings.Lines(listing) {
		if fields := strings.Fields(line); strings.HasPrefix(fields[0], "db") {
			testkit.Docker(r.TB, "kill", fields[1])
		}
	}
	r.Eventually("another server answers", func() bool { return r.postmaster() != before })
}

// complains makes a change, and waits for text in a logged warning or a workload's status.
func (r *rig) complains(text string, change func()) {
	r.Helper()
	earlier := len(r.Log())
	change()
	r.Eventually("the agent complains of "+text, func() bool {
		warns := func(line string) bool { return strings.HasPrefix(line, "W") && strings.Contains(line, text) }
		return slices.ContainsFunc(strings.Split(r.Log()[earlier:], "\n"), warns) || strings.Contains(r.Get("/workloads"), text)
	})
}
