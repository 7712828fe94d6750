//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// mounts mounts each volume at /<its name>.
func mounts(volumes ...string) string {
	each := make([]string, len(volumes))
	for i, name := range volumes {
		each[i] = fmt.Sprintf("{name: %s, mountPath: /%s}", name, name)
	}
	return "volumeMounts: [" + strings.Join(each, ", ") + "]"
}

func (n *node) expectMode(target, path, mode string) {
	n.Helper()
	expect(n, "stat "+path, strings.Fields(n.run(target, "stat", path))[0], "mode="+mode)
}

// expectListing compares a directory's names, less the hidden ones of an atomic volume.
func (n *node) expectListing(target, dir, want string) {
	n.Helper()
	var names []string
	for name := range strings.FieldsSeq(n.run(target, "ls", dir)) {
		if !strings.HasPrefix(name, "..") {
			names = append(names, name)
		}
	}
	expect(n, "ls "+dir, strings.Join(names, " "), want)
}

func TestEmptyDirLastsAsLongAsThePod(t *testing.T) {
	n := startNode(t)
	web := n.pod("web", spec("volumes: [{name: data, emptyDir: {}}]", containers(
		demo("writer", "sleep", mounts("data"), "securityContext: {runAsUser: 1000}"),
		demo("reader", "sleep", "volumeMounts: [{name: data, mountPath: /data, readOnly: true}]"))))
	n.Apply(web)
	n.run("web/writer", "write", "/data/note", "kept")
	n.prints("web/reader", "cat /data/note", "kept")
	n.fails("web/reader", "touch /data/other", "read-only file system")
	n.crash("web", "writer")
	n.prints("web/writer", "cat /data/note", "kept")

	n.deletePod("web")
	n.Apply(web)
	n.expectListing("web/reader", "/data", "")
}

func TestMemoryEmptyDir(t *testing.T) {
	n := startNode(t)
	n.Apply(n.pod("web", spec("volumes: [{name: ram, emptyDir: {medium: Memory, sizeLimit: 4Mi}}]", containers(
		demo("a", "sleep", mounts("ram"), "securityContext: {runAsUser: 1000}"), demo("b", "sleep", mounts("ram"))))))
	n.prints("web/a", "fstype /ram", "tmpfs 4194304")
	n.run("web/a", "write", "/ram/note", "kept", "--", "fill", "/ram/fits", "3")
	n.fails("web/b", "fill /ram/more 2", "no space left on device")

	n.crashAndStart()
	n.crash("web", "a")
	n.prints("web/a", "cat /ram/note", "kept")

	n.deletePod("web")
	n.expectNoMounts()
}

func TestConfigVolumes(t *testing.T) {
	n := startNode(t)
	n.Apply(object("ConfigMap", "site", `data: {index: "<h1>\n", run.sh: go}`, "binaryData: {logo: AP8B}") +
		object("Secret", "login", "data: {user: YWxpY2U=}", "stringData: {password: hush}") +
		n.pod("web, labels: {app: shop}", spec(`volumes: [
			{name: whole, configMap: {name: site}},
			{name: some, configMap: {name: site, defaultMode: 0600, items: [{key: run.sh, path: bin/run, mode: 0755}, {key: index, path: page}]}},
			{name: secret, secret: {secretName: login}},
			{name: tight, secret: {secretName: login, defaultMode: 256, items: [{key: password, path: pw}]}},
			{name: nothing, secret: {secretName: absent, optional: true}},
			{name: partial, configMap: {name: site, optional: true, items: [{key: absent, path: a}, {key: index, path: b}]}},
			{name: all, projected: {defaultMode: 0440, sources: [
				{configMap: {name: site, items: [{key: run.sh, path: group/script, mode: 0555}]}},
				{secret: {name: login}}, {secret: {name: absent, optional: true}},
				{downwardAPI: {items: [{path: group/app, fieldRef: {fieldPath: "metadata.labels['app']"}}]}}]}}]`, containers(
			demo("c", "sleep", mounts("whole", "some", "secret", "tight", "nothing", "partial", "all")),
			demo("user", "sleep", mounts("secret", "tight"), "securityContext: {runAsUser: 12345}")))))

	for dir, want := range map[string]string{
		"/whole": "index logo run.sh", "/some": "bin page", "/secret": "password user", "/tight": "pw",
		"/nothing": "", "/partial": "b", "/all": "group password user",
	} {
		n.expectListing("web/c", dir, want)
	}
	for _, file := range []struct{ path, mode, content string }{
		{"/whole/index", "0644", "<h1>\n"}, {"/whole/logo", "0644", "\x00\xff\x01"},
		{"/some/bin/run", "0755", "go"}, {"/some/page", "0600", "<h1>\n"},
		{"/secret/user", "0644", "alice"}, {"/tight/pw", "0400", "hush"},
		{"/all/group/script", "0555", "go"}, {"/all/password", "0440", "hush"}, {"/all/group/app", "0440", "shop"},
	} {
		expect(n, file.path, n.Get("/run/web/c?cmd=/demo+cat+"+file.path), file.content)
		n.expectMode("web/c", file.path, file.mode)
	}
	for _, dir := range []string{"/whole", "/secret", "/all"} {
		n.fails("web/c", "touch "+dir+"/new", "read-only file system")
	}
	n.prints("web/user", "cat /secret/password", "hush")
	n.fails("web/user", "cat /tight/pw", "permission denied")

	n.refuses(n.pod("out", spec("volumes: [{name: v, configMap: {name: site, items: [{key: index, path: ../out}]}}]",
		containers(demo("c", "sleep", mounts("v"))))), "items[0].path")
	n.deletePod("web")
	n.expectNoMounts()
	dirs, err := os.ReadDir(n.Root + "/pods")
	n.Must(err)
	expect(n, "pod directories left", len(dirs), 0)
}

func TestDownwardAPIVolumeFollowsThePod(t *testing.T) {
	n := startNode(t)
	web := func(tier string) string {
		return n.pod("web, labels: {tier: "+tier+", app: shop}, annotations: {note: 'say \"hi\"'}", spec(`volumes: [{name: info, downwardAPI: {items: [
			{path: labels, fieldRef: {fieldPath: metadata.labels}},
			{path: annotations, fieldRef: {fieldPath: metadata.annotations}},
			{path: id/name, mode: 0400, fieldRef: {fieldPath: metadata.name}},
			{path: memory, resourceFieldRef: {containerName: c, resource: limits.memory, divisor: 1Mi}}]}}]`,
			containers(demo("c", "sleep", mounts("info"), "resources: {limits: {memory: 64Mi}}"))))
	}
	n.Apply(web("front"))
	before := n.Status("web")
	n.prints("web/c", "cat /info/labels", "app=\"shop\"\ntier=\"front\"")
	n.contains(n.run("web/c", "cat", "/info/annotations"), `note="say \"hi\""`)
	n.prints("web/c", "cat /info/id/name", "web")
	n.expectMode("web/c", "/info/id/name", "0400")
	n.prints("web/c", "cat /info/memory", "64")

	n.Apply(web("back"))
	n.awaitFile("web/c", "/info/labels", "app=\"shop\"\ntier=\"back\"")
	expect(n, "restarted", replaced(before, n.Status("web")), "")
}
