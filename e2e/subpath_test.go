//go:build e2e

package e2e

import (
	"net/http"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestSubPath(t *testing.T) {
	n := startNode(t)
	host := n.newHostDir()
	host.write("real/page", "kept")
	n.Must(os.Symlink("real", host.join("link")))
	n.Apply(n.pod("web", spec(volumes("{name: data}", hostPath("host", host.path, "Directory")), containers(
		demo("whole", "sleep", mounts("data")),
		demo("part", "sleep", "env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]", `volumeMounts: [
			{name: data, mountPath: /new, subPath: made/here},
			{name: data, mountPath: /logs, subPathExpr: "logs/$(POD)"},
			{name: host, mountPath: /linked, subPath: link, readOnly: true},
			{name: host, mountPath: /page, subPath: real/page}]`)))))
	n.run("web/part", "write", "/new/note", "one", "--", "write", "/logs/note", "two")
	n.prints("web/whole", "cat /data/made/here/note -- cat /data/logs/web/note", "one\ntwo")
	n.expectListing("web/part", "/linked", "page")
	n.fails("web/part", "touch /linked/new", "read-only file system")
	n.prints("web/part", "cat /page", "kept")

	n.crashAndStart()
	n.crash("web", "part")
	n.prints("web/part", "cat /new/note", "one")

	n.deletePod("web")
	n.expectNoMounts()
	expect(n, "the host's file after the pod", host.read("real/page"), "kept")
}

// awaitSubPathRefusal waits until the pod's container c is held back for its subPath.
func (n *node) awaitSubPathRefusal(pod string) {
	n.Helper()
	n.Await(pod, "is refused its subPath", func(s corev1.PodStatus) bool {
		return (s.Reason == "FailedMount" || s.Reason == "CreateContainerConfigError") && strings.Contains(s.Message, "subPath")
	})
	expect(n, "running in "+pod, len(n.podContainers(pod, isCalled("c"), isRunning)), 0)
}

func TestSubPathCannotLeaveItsVolume(t *testing.T) {
	n := startNode(t)
	parent := n.newHostDir()
	parent.write("outside/private", "not for pods")
	parent.write("volume/real/page", "for pods")
	host, outside := hostDir{n, parent.join("volume")}, parent.join("outside")
	n.Must(os.Symlink(outside, host.join("absolute")))
	n.Must(os.Symlink("../outside", host.join("relative")))
	reader := func(sub string) string {
		return containers(demo("c", "sleep", "env: [{name: UP, value: ..}]", "volumeMounts: [{name: host, mountPath: /v, "+sub+"}]"))
	}

	for _, sub := range []string{"subPath: ../outside", "subPath: real/../../outside", "subPath: " + outside, "subPathExpr: ../outside"} {
		n.refuses(n.pod("web", spec(host.volumes(), reader(sub))), "subPath")
	}
	escapes := map[string]string{
		"absolute": "subPath: absolute", "relative": "subPath: relative/private",
		"creating": "subPath: absolute/new", "expanded": `subPathExpr: "$(UP)/outside"`,
	}
	for name, sub := range escapes {
		n.Post(n.pod(name, spec(host.volumes(), reader(sub))))
	}
	n.Post(n.pod("planted", spec("volumes: [{name: host}]",
		initContainers(demo("plant", "symlink "+outside+" /host/link", mountHost)), reader("subPath: link"))))
	for name := range escapes {
		n.awaitSubPathRefusal(name)
	}
	n.awaitSubPathRefusal("planted")
	n.expectAbsent(parent.join("outside/new"))

	n.Apply(n.pod("swapped", spec(host.volumes(), reader("subPath: real"))))
	n.Must(os.Rename(host.join("real"), host.join("moved")))
	n.Must(os.Symlink(outside, host.join("real")))
	n.expectListing("swapped/c", "/v", "page")
	n.engine.kill(instanceID(named(n.Status("swapped"), "c")))
	// The next run may keep the directory that was checked, or be refused.
	status := n.Await("swapped", "restarts or is refused", func(s corev1.PodStatus) bool {
		return s.Reason == "" && named(s, "c").RestartCount > 0 || strings.Contains(s.Message, "subPath")
	})
	if status.Reason == "" {
		n.expectListing("swapped/c", "/v", "page")
	}

	for _, pod := range decode[corev1.PodList](n, n.Get("/pods")).Items {
		n.Call(http.StatusOK, "DELETE", "/pods/default/"+pod.Name, "")
	}
	n.AwaitBody("/pods", `"items":[]`)
	n.expectNoMounts()
	expect(n, "the file outside", parent.read("outside/private"), "not for pods")
}
