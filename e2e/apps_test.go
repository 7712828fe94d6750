//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/testkit"
)

// serves is what a container of the demo's server needs to be behind a Service.
const serves = "ports: [{name: http, containerPort: 8080}], readinessProbe: {httpGet: {path: /healthz, port: http}, failureThreshold: 1, " + brisk + "}"

// template returns a pod template that is labelled app=<app>.
func (n *node) template(app, podSpec string) string {
	return fmt.Sprintf("template: {metadata: {labels: {app: %s}}, spec: {%s}}", app, strings.ReplaceAll(podSpec, "IMAGE", n.image))
}

// resource returns an object with the given members of its spec. More members
// of the metadata may follow the name.
func resource(version, kind, name string, members ...string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s}\nspec: {%s}\n", version, kind, name, spec(members...))
}

func bareName(name string) string {
	bare, _, _ := strings.Cut(name, ",")
	return bare
}

// app returns an apps/v1 workload whose pods are labelled with its name.
func (n *node) app(kind, name, podSpec string, members ...string) string {
	app := bareName(name)
	return resource("apps/v1", kind, name, append(members, "selector: {matchLabels: {app: "+app+"}}", n.template(app, podSpec))...)
}

// service returns a Service of the pods labelled app=<app>, which publishes on loopback alone.
func service(name, app string, members ...string) string {
	return resource("v1", "Service", name+", annotations: {podagent/host-ip: "+loopback+"}", append(members, "selector: {app: "+app+"}")...)
}

func nodePort(port int) string {
	return fmt.Sprintf("type: NodePort, ports: [{port: 80, targetPort: http, nodePort: %d}]", port)
}

// absentImage names an image on a loopback port where no registry listens.
func (n *node) absentImage() string {
	return fmt.Sprintf("%s:%d/absent:1", loopback, testkit.FreePort(n.TB))
}

type workloadStatus struct {
	Kind, Namespace, Name    string
	Phase, Reason, Message   string
	Replicas, Ready, Updated int
	Pods                     []string
}

// podNames returns the workload's pods without their namespace, in order.
func (w workloadStatus) podNames() []string {
	var names []string
	for _, pod := range w.Pods {
		names = append(names, strings.TrimPrefix(pod, w.Namespace+"/"))
	}
	slices.Sort(names)
	return names
}

func (n *node) workloads() []workloadStatus {
	n.Helper()
	return decode[struct{ Items []workloadStatus }](n, n.Get("/workloads")).Items
}

// workload returns the status of "name" or "namespace/name", or an empty one.
func (n *node) workload(name string) workloadStatus {
	n.Helper()
	for _, w := range n.workloads() {
		if isNamed(name, w.Namespace, w.Name) {
			return w
		}
	}
	return workloadStatus{}
}

func isNamed(wanted, namespace, name string) bool {
	return wanted == namespace+"/"+name || namespace == "default" && wanted == name
}

// awaitValue polls until a value meets the condition, and shows the last one if it never does.
func awaitValue[T any](n *node, what string, read func() T, condition func(T) bool) T {
	n.Helper()
	var value T
	met := false
	defer func() {
		if !met {
			n.Logf("last seen: %+v", value)
		}
	}()
	n.Eventually(what, func() bool {
		value = read()
		met = condition(value)
		return met
	})
	return value
}

func (n *node) awaitWorkload(name, what string, condition func(workloadStatus) bool) workloadStatus {
	n.Helper()
	return awaitValue(n, "workload "+name+" "+what, func() workloadStatus { return n.workload(name) }, condition)
}

func (n *node) awaitWorkloadPhase(name, phase string) workloadStatus {
	n.Helper()
	return n.awaitWorkload(name, "is "+phase, func(w workloadStatus) bool { return w.Phase == phase })
}

// awaitPods returns a workload's pods once it is available with so many, and no others.
func (n *node) awaitPods(name string, count int) []string {
	n.Helper()
	return n.awaitWorkload(name, fmt.Sprint("has ", count, " pods"), func(w workloadStatus) bool {
		return w.Phase == "Available" && w.Ready == count && w.Updated == count && len(w.Pods) == count
	}).podNames()
}

// awaitPullFailure waits until a workload says that it cannot get an image.
func (n *node) awaitPullFailure(name string) {
	n.Helper()
	n.awaitWorkload(name, "shows ErrImagePull", func(w workloadStatus) bool { return strings.Contains(w.Reason+w.Message, "ErrImagePull") })
}

// givesUp posts manifests and returns the reply that says they will not settle.
func (n *node) givesUp(body string) string {
	n.Helper()
	return n.Call(http.StatusGatewayTimeout, "POST", "/manifests?wait=90s", body)
}

// instances words which run of each container the pods have.
func (n *node) instances(pods ...string) string {
	n.Helper()
	var ids []string
	for _, pod := range pods {
		for _, container := range n.AwaitReady(pod).ContainerStatuses {
			ids = append(ids, container.ContainerID)
		}
	}
	return strings.Join(ids, " ")
}

func (n *node) podObject(name string) corev1.Pod {
	n.Helper()
	return decode[corev1.Pod](n, n.Try("GET", "/pods/default/"+name, "").Body)
}

type serviceStatus struct {
	Namespace, Name, Type, ClusterIP string
	Reason, Message                  string
	Ports                            []struct {
		Name, Protocol string
		Port           int
		HostPorts      []int
		Endpoints      []string
	}
}

func (n *node) awaitService(name, what string, condition func(serviceStatus) bool) serviceStatus {
	n.Helper()
	return awaitValue(n, "service "+name+" "+what, func() serviceStatus {
		for _, s := range decode[struct{ Items []serviceStatus }](n, n.Get("/services")).Items {
			if isNamed(name, s.Namespace, s.Name) {
				return s
			}
		}
		return serviceStatus{}
	}, condition)
}

func (n *node) awaitEndpoints(name string, count int) serviceStatus {
	n.Helper()
	return n.awaitService(name, fmt.Sprint("has ", count, " endpoints"), func(s serviceStatus) bool {
		return s.Reason == "" && len(s.Ports) > 0 && len(s.Ports[0].Endpoints) == count
	})
}

// awaitName waits until a name has exactly these addresses in "pod/container".
func (n *node) awaitName(target, name string, addresses ...string) {
	n.Helper()
	want := strings.Join(slices.Sorted(slices.Values(addresses)), " ")
	awaitValue(n, fmt.Sprintf("%s resolves %s to %s", target, name, want), func() string {
		return strings.TrimSpace(n.Try("GET", "/run/"+target+"?cmd=/demo+resolve+"+name, "").Body)
	}, func(got string) bool { return got == want })
}

// reboot leaves the node as a power cut would, and starts the agent again.
func (n *node) reboot() {
	n.Helper()
	n.Kill()
	n.engine.powerCycle()
	n.dropNetwork()
	n.Start()
}
