//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"podagent/internal/testkit"
	testnode "podagent/internal/testkit/node"
)

// command runs a subcommand with the node's flags, and returns what it prints.
func (n *node) command(name string, wantCode int) string {
	n.Helper()
	command := exec.CommandContext(n.Context(), testnode.Binary(), slices.Concat([]string{name}, n.Arguments())...)
	output, err := command.CombinedOutput()
	if command.ProcessState.ExitCode() != wantCode {
		n.Fatalf("podagent %s: %v, want exit code %d:\n%s", name, err, wantCode, output)
	}
	return string(output)
}

func TestDoctorAndReset(t *testing.T) {
	n := startNode(t)
	n.Apply(object("PersistentVolumeClaim", "data", "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}") +
		object("Service", "db", "spec: {selector: {app: db}, ports: [{port: 80}]}") +
		n.pod("db", spec(
			"volumes: [{name: data, persistentVolumeClaim: {claimName: data}}, {name: fast, emptyDir: {medium: Memory}}]",
			containers(demo("c", "on-term /data/log term -- append /data/log start -- sleep",
				"volumeMounts: [{name: data, mountPath: /data}, {name: fast, mountPath: /fast}]",
				"lifecycle: {preStop: {exec: {command: [/demo, append, /data/log, hook]}}}")))))
	n.awaitFile("db/c", "/data/log", "start")
	n.contains(n.networkInKernel(), "link podagent-", "link vethp", "table podagent-")
	n.contains(n.command("doctor", 0), "ok    engine", "in use by the agent", "ok    services")
	n.contains(n.command("reset", 1), "stop it first")
	n.Stop()

	n.contains(n.command("reset", 0), "default/db", "unmounted", "The pods return")
	mounts, err := testkit.MountsUnder(n.Root)
	n.Must(err)
	expect(n, "mounts left", len(mounts), 0)
	n.expectNoNetwork()
	log, err := os.ReadFile(filepath.Join(n.Root, "claims/default/data/log"))
	n.Must(err)
	expect(n, "the claim's file", string(log), "start\nhook\nterm\n")
	n.contains(n.command("reset", 0), "found no containers")

	n.Start()
	n.AwaitReady("db")
	n.awaitFile("db/c", "/data/log", "start\nhook\nterm\nstart")
}
