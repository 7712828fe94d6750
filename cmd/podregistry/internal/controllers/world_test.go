package controllers

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podagent/internal/cluster"
	"podagent/registry"
)

// world builds a view. Its machines a, b and c are alive at 10.0.0.1 to 3, with 1 CPU and 1 GiB each.
type world struct {
	view
	clock int64
}

func newWorld() *world {
	w := &world{view: view{lost: map[string]bool{}, refused: refusals{}, State: registry.State{
		Pods: map[string]registry.Pod{}, Controllers: map[string]*corev1.ReplicationController{},
		Services: map[string]registry.Service{}, Endpoints: map[string]registry.Endpoints{}, Machines: map[string]registry.Machine{},
	}}}
	for i, name := range []string{"a", "b", "c"} {
		w.Machines[name] = registry.Machine{Name: name, Alive: true, Machine: cluster.Machine{
			Address: fmt.Sprint("10.0.0.", i+1), Capacity: cluster.Resources{MilliCPU: 1000, Memory: 1 << 30, Pods: 10},
		}}
	}
	return w
}

func (w *world) edit(name string, change func(*registry.Machine)) {
	machine := w.Machines[name]
	change(&machine)
	w.Machines[name] = machine
}

func (w *world) silence(names ...string) {
	for _, name := range names {
		w.edit(name, func(m *registry.Machine) { m.Alive = false })
	}
}

func (w *world) lose(name string) {
	w.silence(name)
	w.lost[name] = true
}

type trait func(*registry.Pod)

func webLabels() map[string]string { return map[string]string{"app": "web"} }

// pod adds one that is newer than the rest, and ready if it has a machine.
func (w *world) pod(id, machine string, traits ...trait) {
	w.clock++
	pod := registry.Pod{Object: &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: id, UID: types.UID(id), Namespace: "default", Labels: webLabels(), CreationTimestamp: metav1.NewTime(time.Unix(w.clock, 0))},
		Spec:       corev1.PodSpec{NodeName: machine, Containers: []corev1.Container{{Name: "main"}}},
	}}
	if machine != "" {
		pod.Report = &registry.PodReport{Status: readyStatus()}
	}
	for _, apply := range traits {
		apply(&pod)
	}
	w.Pods[id] = pod
}

func readyStatus() corev1.PodStatus {
	return corev1.PodStatus{Phase: corev1.PodRunning, PodIP: "172.17.0.2", Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
}

func (w *world) controller(replicas int32) *corev1.ReplicationController {
	w.Controllers["web"] = &corev1.ReplicationController{
		ObjectMeta: metav1.ObjectMeta{Name: "web", Namespace: "default"},
		Spec:       corev1.ReplicationControllerSpec{Replicas: &replicas, Selector: webLabels(), Template: &corev1.PodTemplateSpec{}},
	}
	return w.Controllers["web"]
}

// service adds one whose peer ports count down from 32767.
func (w *world) service(ports ...corev1.ServicePort) *corev1.ServiceSpec {
	service := registry.Service{Object: &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "web", Namespace: "default"}, Spec: corev1.ServiceSpec{Selector: webLabels(), Ports: ports},
	}}
	for i := range ports {
		service.PeerPorts = append(service.PeerPorts, int32(32767-i))
	}
	w.Services["web"] = service
	return &service.Object.Spec
}

func own(p *registry.Pod)        { p.Controller = "web" }
func unready(p *registry.Pod)    { p.Report.Status.Conditions[0].Status = corev1.ConditionFalse }
func failed(p *registry.Pod)     { p.Report.Status.Phase = corev1.PodFailed }
func relabelled(p *registry.Pod) { p.Object.Labels["app"] = "other" }
func elsewhere(p *registry.Pod)  { p.Object.Namespace = "other" }
func privileged(p *registry.Pod) {
	p.Object.Spec.InitContainers = []corev1.Container{{SecurityContext: &corev1.SecurityContext{Privileged: new(true)}}}
}

func withPort(port corev1.ContainerPort) trait {
	return func(p *registry.Pod) {
		p.Object.Spec.Containers[0].Ports = append(p.Object.Spec.Containers[0].Ports, port)
	}
}

func hostPort(port int32) trait {
	return withPort(corev1.ContainerPort{ContainerPort: 80, HostPort: port})
}

func needs(name corev1.ResourceName, amount string) trait {
	return func(p *registry.Pod) {
		p.Object.Spec.Containers[0].Resources.Requests = corev1.ResourceList{name: resource.MustParse(amount)}
	}
}

func said(why string) trait { return func(p *registry.Pod) { p.Unplaced = why } }

// scene is a row of a table: a world, and the decisions in words.
type scene struct {
	build func(*world)
	want  []string
}

func play(t *testing.T, scenes map[string]scene) {
	t.Helper()
	for name, s := range scenes {
		t.Run(name, func(t *testing.T) {
			w := newWorld()
			s.build(w)
			if got := words(decide(w.view)); !slices.Equal(got, s.want) {
				t.Errorf("decided %q, want %q", got, s.want)
			}
		})
	}
}

func words(d decisions) (lines []string) {
	list := func(verb string, pods []registry.Pod) {
		for _, pod := range pods {
			lines = append(lines, verb+" "+pod.Object.Name)
		}
	}
	for _, a := range d.adjustments {
		if a.create > 0 {
			lines = append(lines, fmt.Sprint("create ", a.create))
		}
		list("remove", a.remove)
		list("ended", a.ended)
	}
	list("orphan", d.orphans)
	for _, p := range d.placements {
		lines = append(lines, p.Pod.Object.Name+" on "+p.Machine)
	}
	for _, e := range d.explanations {
		lines = append(lines, e.pod.Object.Name+": "+e.why)
	}
	for _, e := range d.endpoints {
		lines = append(lines, fmt.Sprint(e.Endpoints))
		if len(e.Ports) > 0 {
			lines = append(lines, fmt.Sprint(e.Ports))
		}
	}
	return lines
}

func do(lines ...string) []string { return lines }
