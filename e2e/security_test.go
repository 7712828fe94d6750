//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
)

// procStatus returns a field of the status of a container's main process.
func (n *node) procStatus(target, field string) string {
	n.Helper()
	for line := range strings.Lines(n.run(target, "cat", "/proc/1/status")) {
		if value, found := strings.CutPrefix(line, field+":"); found {
			return strings.Join(strings.Fields(value), " ")
		}
	}
	n.Fatalf("%s has no %s", target, field)
	return ""
}

func (n *node) capabilities(target string) uint64 {
	n.Helper()
	mask, err := strconv.ParseUint(n.procStatus(target, "CapEff"), 16, 64)
	n.Must(err)
	return mask
}

func (n *node) expectGroups(target string, groups ...string) {
	n.Helper()
	got := strings.Fields(n.procStatus(target, "Groups"))
	for _, group := range groups {
		if !slices.Contains(got, group) {
			n.Errorf("%s is in the groups %v, without %s", target, got, group)
		}
	}
}

func confined(name, context string) string {
	return demo(name, "sleep", "securityContext: {"+context+"}")
}

func TestUsersAndGroups(t *testing.T) {
	n := startNode(t)
	n.Apply(n.pod("web", spec("securityContext: {runAsUser: 1000, runAsGroup: 3000, supplementalGroups: [4000, 4001], runAsNonRoot: true}",
		containers(demo("inherits", "sleep"), confined("user", "runAsUser: 1001"), confined("root", "runAsUser: 0, runAsGroup: 0, runAsNonRoot: false")))) +
		n.pod("group", containers(confined("c", "runAsGroup: 3001"))))

	for target, want := range map[string]string{
		"web/inherits": "uid=1000 gid=3000 ", "web/user": "uid=1001 gid=3000 ", "web/root": "uid=0 gid=0 ", "group/c": "uid=0 gid=3001 ",
	} {
		n.contains(n.run(target, "id"), want)
	}
	expect(n, "user of the main process", n.procStatus("web/inherits", "Uid"), "1000 1000 1000 1000")
	n.expectGroups("web/user", "4000", "4001")

	n.Post(n.pod("image-root", spec("securityContext: {runAsNonRoot: true}", containers(demo("c", "sleep")))))
	n.awaitRefusal("image-root", "CreateContainerConfigError", "runAsNonRoot")
	expect(n, "containers run as root", len(n.podContainers("image-root", isContainer)), 0)
}

func TestFSGroup(t *testing.T) {
	n := startNode(t)
	host := n.newHostDir()
	hostOwner := func() (owner unix.Stat_t) {
		n.Must(unix.Stat(host.path, &owner))
		return owner
	}
	before := hostOwner()
	n.Apply(secret("login", "password: hush") + n.pod("web", spec(
		"securityContext: {runAsUser: 1000, runAsGroup: 3000, fsGroup: 2000}", `volumes: [
			{name: empty, emptyDir: {}}, {name: claim, persistentVolumeClaim: {claimName: data}},
			{name: secret, secret: {secretName: login, defaultMode: 0400}}, {name: host, hostPath: {path: `+host.path+`}}]`,
		containers(demo("c", "sleep", mounts("empty", "claim", "secret", "host"))))))

	n.expectGroups("web/c", "2000")
	for _, file := range []string{"/empty/new", "/claim/new"} {
		n.prints("web/c", "touch "+file+" -- stat "+file, "mode=0644 uid=1000 gid=2000 type=file")
	}
	n.prints("web/c", "stat /secret/password", "mode=0440 uid=0 gid=2000 type=file")
	n.prints("web/c", "cat /secret/password", "hush")
	if after := hostOwner(); after.Gid != before.Gid || after.Mode != before.Mode {
		t.Errorf("the host path was changed to group %d, mode %o", after.Gid, after.Mode)
	}
}

func TestConfinement(t *testing.T) {
	n := startNode(t)
	n.Apply(n.pod("web", spec(`securityContext: {sysctls: [{name: net.ipv4.ip_local_port_range, value: "40000 41000"}, {name: kernel.shm_rmid_forced, value: "1"}]}`,
		"volumes: [{name: data}]", containers(
			demo("usual", "sleep"),
			confined("changed", "capabilities: {add: [NET_ADMIN], drop: [CHOWN]}"),
			demo("strict", "sleep", mounts("data"), `securityContext: {capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]},
				readOnlyRootFilesystem: true, allowPrivilegeEscalation: false}`)))))

	usual := n.capabilities("web/usual")
	expect(n, "usual capabilities", usual&(1<<unix.CAP_CHOWN|1<<unix.CAP_NET_ADMIN|1<<unix.CAP_SYS_ADMIN), 1<<unix.CAP_CHOWN)
	expect(n, "changed capabilities", n.capabilities("web/changed"), usual&^(1<<unix.CAP_CHOWN)|1<<unix.CAP_NET_ADMIN)
	expect(n, "strict capabilities", n.capabilities("web/strict"), 1<<unix.CAP_NET_BIND_SERVICE)

	expect(n, "usual NoNewPrivs", n.procStatus("web/usual", "NoNewPrivs"), "0")
	expect(n, "strict NoNewPrivs", n.procStatus("web/strict", "NoNewPrivs"), "1")
	n.run("web/usual", "touch", "/new")
	n.fails("web/strict", "touch /new", "read-only file system")
	n.run("web/strict", "touch", "/data/new")

	n.prints("web/usual", "cat /proc/sys/net/ipv4/ip_local_port_range", "40000\t41000")
	n.prints("web/usual", "cat /proc/sys/kernel/shm_rmid_forced", "1")
	n.refuses(n.pod("root", containers(confined("c", "privileged: true"))), "-allow_privileged")
}

func TestSeccomp(t *testing.T) {
	n := startNode(t)
	local := func(name string) string { return "seccompProfile: {type: Localhost, localhostProfile: " + name + "}" }
	profiles := filepath.Join(n.Root, "seccomp", "mine")
	n.Must(os.MkdirAll(profiles, 0o755))
	n.Must(os.WriteFile(filepath.Join(profiles, "no-mkdir.json"),
		[]byte(`{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["mkdir", "mkdirat"], "action": "SCMP_ACT_ERRNO"}]}`), 0o644))
	n.Apply(n.pod("web", spec("securityContext: {"+local("mine/no-mkdir.json")+"}", containers(
		demo("inherits", "sleep"),
		confined("default", "seccompProfile: {type: RuntimeDefault}"),
		confined("unconfined", "seccompProfile: {type: Unconfined}")))))

	n.fails("web/inherits", "mkdir /new", "operation not permitted")
	n.run("web/default", "mkdir", "/new")
	expect(n, "RuntimeDefault", n.procStatus("web/default", "Seccomp"), "2")
	expect(n, "Unconfined", n.procStatus("web/unconfined", "Seccomp"), "0")

	n.Post(n.pod("lost", containers(confined("c", local("absent.json")))))
	n.AwaitBody("/pods/default/lost", filepath.Join(n.Root, "seccomp", "absent.json"))
	expect(n, "containers run without their profile", len(n.podContainers("lost", isContainer, isRunning)), 0)
}

// runPrivileged posts a pod that is never restarted and whose last container is
// privileged, and says whether that runs. An engine that lacks a capability
// itself starts no such container, and then the agent must say so.
func (n *node) runPrivileged(name string, members ...string) (id string, runs bool) {
	n.Helper()
	body := n.pod(name, spec(append(members, "restartPolicy: Never")...))
	last := func(s corev1.PodStatus) corev1.ContainerStatus {
		return s.ContainerStatuses[len(s.ContainerStatuses)-1]
	}
	if n.engine.startsPrivileged() {
		n.Apply(body)
		return instanceID(last(n.Status(name))), true
	}
	n.Logf("this engine starts no privileged container, so only the request and the refusal are checked")
	n.Post(body)
	return instanceID(last(n.Await(name, "blames the engine", func(s corev1.PodStatus) bool {
		return strings.Contains(s.Message, "the engine itself lacks")
	}))), false
}

func TestPrivileged(t *testing.T) {
	n := startNode(t, "-allow_privileged")
	id, runs := n.runPrivileged("web", containers(demo("usual", "sleep"), confined("root", "privileged: true")))
	expect(n, "asked of the engine", n.engine.settings(id).privileged, true)
	expect(n, "its neighbour has SYS_ADMIN", n.capabilities("web/usual")>>unix.CAP_SYS_ADMIN&1, 0)
	if runs {
		expect(n, "it has SYS_ADMIN", n.capabilities("web/root")>>unix.CAP_SYS_ADMIN&1, 1)
	}
}
