//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/testkit"
)

func encoded(text string) string {
	return base64.StdEncoding.EncodeToString([]byte(text))
}

// expectUntold looks for secrets wherever the agent speaks.
func (n *node) expectUntold(secrets ...string) {
	n.Helper()
	for _, path := range []string{"/events", "/manifests", "/pods", "/claims"} {
		n.lacks(path, n.Get(path), secrets...)
	}
	n.lacks("the log", n.Log(), secrets...)
	for _, instance := range n.engine.list() {
		n.lacks("the labels", instance.labels, secrets...)
	}
}

// filesHolding lists the files under the root directory that hold one of the
// texts, and those of them that any user could read.
func (n *node) filesHolding(texts ...string) (all, public []string) {
	n.Helper()
	open := map[string]bool{filepath.Dir(n.Root): true}
	n.Must(filepath.Walk(n.Root, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return ignoreGone(err)
		}
		reachable := open[filepath.Dir(path)]
		open[path] = reachable && info.Mode()&0o001 != 0
		if !info.Mode().IsRegular() {
			return nil
		}
		content, err := os.ReadFile(path)
		for _, text := range texts {
			if strings.Contains(string(content), text) {
				all = append(all, path)
				if reachable && info.Mode()&0o004 != 0 {
					public = append(public, path)
				}
			}
		}
		return ignoreGone(err)
	}))
	return all, public
}

func ignoreGone(err error) error {
	if os.IsNotExist(err) {
		return nil
	}
	return err
}

func TestSecretsStaySecret(t *testing.T) {
	n := newNode(t, "-v=4")
	n.Must(os.Mkdir(n.Root, 0o755))
	n.Start()
	const first, second = "first-hush-hush", "other-hush-hush"
	forms := []string{"hush-hush", encoded(first), encoded(second)}
	const password = "env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: login, key: password}}}]"
	n.WriteFile("login.yaml", object("Secret", "login", "data: {password: "+encoded(first)+"}"))
	n.Apply(n.pod("web", spec("volumes: [{name: login, secret: {secretName: login}}, {name: all, projected: {sources: [{secret: {name: login}}]}}]",
		containers(demo("c", "echo $(PASSWORD) -- sleep", password, mounts("login", "all"))))))
	n.prints("web/c", "cat /login/password", first)
	n.WriteFile("login.yaml", secret("login", "password: "+second))
	n.awaitFile("web/c", "/all/password", second)
	n.AwaitReady("web")

	if all, public := n.filesHolding(forms...); len(all) == 0 || len(public) > 0 {
		t.Errorf("the secret is in %v, and anyone can read %v", all, public)
	}

	// The engine's errors quote a command that it cannot start and a variable that it cannot set.
	n.Post(n.simple("typo", password, `command: ["/$(PASSWORD)"]`) +
		object("Secret", "binary", "data: {password: "+encoded(first+"\x00")+"}") + n.simple("nul", "envFrom: [{secretRef: {name: binary}}]"))
	n.awaitReason("typo", "CrashLoopBackOff")
	n.Await("nul", "fails", func(s corev1.PodStatus) bool {
		return strings.HasSuffix(s.Reason, "Error") || s.Reason == "CrashLoopBackOff"
	})

	for i, broken := range []string{
		object("Secret", "bad", "data: {password: "+first+"!}"),
		object("Secret", "bad", "stringData: "+first),
		object("Secret", "bad", "stringData: {password: ["+first+"]}"),
		object("Secret", "bad", "stringData: {password: "+first+", password: "+second+"}"),
		object("Secret", "bad", "stringData:", "  password: *"+first),
		object("Secret", "bad", "stringData:", "  password: !"+first),
	} {
		n.lacks("an error", n.Call(http.StatusBadRequest, "POST", "/manifests", broken), forms...)
		name := fmt.Sprintf("broken-%d.yaml", i)
		n.WriteFile(name, broken)
		n.AwaitBody("/manifests", name)
	}
	n.lacks("a reply", n.Post(object("Secret", "misspelt", "stringdata: {password: "+first+"}")), forms...)
	n.expectUntold(forms...)
}

func TestImagePullSecrets(t *testing.T) {
	registry := testkit.StartRegistry(t, true, nil)
	n := startNode(t, "-v=4")
	host := n.newHostDir()
	// The registry's image holds no program.
	n.Must(os.WriteFile(host.join("demo"), []byte(n.hostFile(testkit.DemoProgram(t))), 0o755))
	login := func(name, server, password string) string {
		config := fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, server, encoded(testkit.RegistryUser+":"+password))
		return object("Secret", name, "type: kubernetes.io/dockerconfigjson", "data: {.dockerconfigjson: "+encoded(config)+"}")
	}
	web := func(secrets string) string {
		return n.pod("web", spec("imagePullSecrets: ["+secrets+"]", host.volumes(),
			containers("{name: c, image: "+registry+"/app:1, command: [/host/demo, sleep], "+mountHost+"}")))
	}

	// The right password is there, but for another registry and in a secret that the pod does not name.
	elsewhere := fmt.Sprint("127.0.0.1:", testkit.FreePort(t))
	n.Post(login("elsewhere", elsewhere, testkit.RegistryPassword) + login("right", registry, testkit.RegistryPassword) +
		login("stale", registry, "old-password") + web("{name: elsewhere}, {name: stale}"))
	n.awaitRefusal("web", "ErrImagePull", "auth")
	secrets := []string{"old-password", testkit.RegistryPassword, encoded(testkit.RegistryUser + ":" + testkit.RegistryPassword)}
	n.expectUntold(secrets...)

	n.Apply(web("{name: absent}, {name: elsewhere}, {name: stale}, {name: right}"))
	n.contains(n.Get("/run/web/c?cmd=/host/demo+stat+/data"), "type=file")
	n.expectUntold(secrets...)
}
