//go:build e2e

package kubectl

import (
	"fmt"
	"strings"

	"podagent/internal/testkit"
)

// container is one that runs a line of the test image's commands.
func (u *user) container(name, line string, fields ...string) string {
	args := `"` + strings.Join(strings.Fields(line), `", "`) + `"`
	return fmt.Sprintf("{%s}", strings.Join(append(fields, "name: "+name, "image: "+u.image(), "args: ["+args+"]"), ", "))
}

func (u *user) object(apiVersion, kind, name, rest string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s, namespace: %s, labels: {app: %[3]s}}\n%[5]s\n", apiVersion, kind, name, u.namespace, rest)
}

func (u *user) pod(name string, containers ...string) string {
	return u.object("v1", "Pod", name, "spec: {containers: ["+strings.Join(containers, ", ")+"]}")
}

func template(name, container, restart string) string {
	return fmt.Sprintf("template: {metadata: {labels: {app: %s}}, spec: {restartPolicy: %s, containers: [%s]}}", name, restart, container)
}

func (u *user) workload(kind, name, line string, fields ...string) string {
	fields = append(fields, "selector: {matchLabels: {app: "+name+"}}", template(name, u.container("main", line), "Always"))
	return u.object("apps/v1", kind, name, "spec: {"+strings.Join(fields, ", ")+"}")
}

func (u *user) apply(manifests string, patterns ...string) {
	u.Helper()
	u.kubectl("apply -f "+u.file("objects.yaml", manifests), patterns...)
}

// run declares manifests and waits for their pods, without the view's writes.
func (u *user) run(manifests string) {
	u.Helper()
	got, err := u.agent.Fetch("POST", u.agent.URL+"/manifests?wait=3m", manifests)
	if err != nil || got.Status != 200 {
		u.Fatalf("cannot run the pods: %v, %v", got, err)
	}
}

func (u *user) image() string { return testkit.Image(u) }
