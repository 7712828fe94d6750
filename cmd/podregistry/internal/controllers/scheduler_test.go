package controllers

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/cluster"
	"podagent/registry"
)

func TestSchedule(t *testing.T) {
	const shortOfCPU = "0 of 1 machine fit: 1 has 300m CPU free of the 500m needed"
	play(t, map[string]scene{
		"least loaded, oldest first": {func(w *world) {
			w.pod("big", "a", needs("cpu", "500m"))
			w.pod("z", "")
			w.pod("y", "")
		}, do("z on b", "y on c")},
		"spreading beats load": {func(w *world) {
			w.controller(3)
			w.pod("big", "c", relabelled, needs("cpu", "900m"))
			w.pod("1", "a", own)
			w.pod("2", "", own)
			w.pod("3", "", own)
		}, do("2 on b", "3 on c")},
		"causes are counted": {func(w *world) {
			w.pod("1", "a", hostPort(8080))
			w.edit("b", func(m *registry.Machine) { m.Local.Ports = []cluster.HostPort{{Port: 8080, Protocol: "TCP"}} })
			w.pod("2", "c", needs("cpu", "800m"))
			w.pod("p", "", hostPort(8080), needs("cpu", "500m"))
		}, do("p: 0 of 3 machines fit: 2 have host port 8080/TCP in use, 1 has 200m CPU free of the 500m needed")},
		"health, silence and pod count": {func(w *world) {
			w.listed = []string{"a", "b", "c"}
			w.silence("a")
			w.edit("b", func(m *registry.Machine) { m.Unhealthy = "Docker is away" })
			w.edit("c", func(m *registry.Machine) { m.Local.Pods = 9 })
			w.pod("over", "c", failed)
			w.pod("p", "")
		}, do("p: 0 of 3 machines fit: 1 is not alive, 1 is unhealthy (b: Docker is away), 1 is at -max_pods")},
		"memory": {func(w *world) { w.pod("p", "", needs("memory", "2Gi")) },
			do("p: 0 of 3 machines fit: 3 have at most 1024Mi memory free of the 2048Mi needed")},
		"a pass counts its own placements": {func(w *world) {
			w.silence("b", "c")
			w.pod("1", "", hostPort(80))
			w.pod("2", "", hostPort(80))
			w.pod("3", "", withPort(corev1.ContainerPort{HostPort: 80, Protocol: "UDP"}))
		}, do("1 on a", "3 on a", "2: 0 of 1 machine fit: 1 has host port 80/TCP in use")},
		"a finished pod frees its port and CPU": {func(w *world) {
			w.silence("b", "c")
			w.pod("over", "a", failed, hostPort(80), needs("cpu", "1"))
			w.pod("p", "", hostPort(80), needs("cpu", "1"))
		}, do("p on a")},
		"no request fits an overcommitted machine": {func(w *world) {
			w.silence("b", "c")
			w.pod("big", "a", needs("cpu", "2"))
			w.pod("p", "")
		}, do("p on a")},
		"privileged": {func(w *world) {
			w.edit("c", func(m *registry.Machine) { m.AllowPrivileged = true })
			w.pod("1", "", privileged, hostPort(80))
			w.pod("2", "", privileged, hostPort(80))
		}, do("1 on c", "2: 0 of 3 machines fit: 2 are without -allow_privileged, 1 has host port 80/TCP in use")},
		"only a Service's node or peer port is taken": {func(w *world) {
			w.service(corev1.ServicePort{Port: 80}).Selector = nil
			w.pod("1", "", hostPort(80))
			w.pod("2", "", hostPort(32767))
		}, do("1 on a", "2: 0 of 3 machines fit: 3 have host port 32767/TCP in use as a Service's node or peer port")},
		"a listed machine that never reported": {func(w *world) {
			w.listed = []string{"new"}
			w.pod("p", "", needs("cpu", "64"))
		}, do("p on new")},
		"no machine": {func(w *world) {
			w.silence("a", "b", "c")
			w.pod("p", "")
		}, do("p: no machine is alive: start an agent with -etcd_servers")},
		"refusals": {func(w *world) {
			w.pod("1", "")
			w.pod("2", "")
			w.refused["1"] = refusal{machines: map[string]string{"a": "full"}}
			w.refused["2"] = refusal{machines: map[string]string{"a": "full", "b": "clash", "c": "full"}}
		}, do("1 on b", "2: 0 of 3 machines fit: 3 refused it (a: full)")},
		"another free amount is no news, but another need is": {func(w *world) {
			w.silence("b", "c")
			w.pod("big", "a", needs("cpu", "800m"))
			w.pod("1", "", needs("cpu", "500m"), said(shortOfCPU))
			w.pod("2", "", needs("cpu", "600m"), said(shortOfCPU))
		}, do("2: 0 of 1 machine fit: 1 has 200m CPU free of the 600m needed")},
	})
}

func TestNodePortIsReserved(t *testing.T) {
	play(t, map[string]scene{"on every machine": {func(w *world) {
		w.service(corev1.ServicePort{Port: 80, NodePort: 30081}).Selector = nil
		w.pod("p", "", hostPort(30081))
	}, do("p: 0 of 3 machines fit: 3 have host port 30081/TCP in use as a Service's node or peer port")}})
}
