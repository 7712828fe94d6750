//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestReplicas(t *testing.T) {
	n := startNode(t)
	web := func(replicas int) string {
		return n.app("Deployment", "web", containers(demo("c", "sleep")), fmt.Sprint("replicas: ", replicas))
	}
	n.contains(n.Post(web(2)), `"created":["deployment/default/web"]`)
	first := n.awaitPods("web", 2)
	running := n.instances(first...)
	for _, pod := range first {
		n.contains(pod, "web-"+n.podObject(pod).Labels["pod-template-hash"]+"-")
		n.prints(pod+"/c", "hostname", pod)
	}

	n.Apply(web(3))
	expect(n, "ready when the wait ends", n.workload("web").Ready, 3)
	n.crashAndStart()
	n.awaitPods("web", 3)
	expect(n, "the first containers", n.instances(first...), running)

	n.Apply(web(1))
	last := n.awaitPods("web", 1)[0]
	deleted := n.podObject(last).UID
	n.deletePod(last)
	n.awaitWorkload("web", "replaces its pod", func(w workloadStatus) bool {
		return len(w.Pods) == 1 && w.Ready == 1 && !slices.Contains([]string{"", string(deleted)}, string(n.podObject(w.podNames()[0]).UID))
	})

	n.Apply(web(0))
	n.awaitPods("web", 0)
	n.Eventually("no container is left", func() bool { return len(n.containers()) == 0 })
}

func TestOtherWorkloadKinds(t *testing.T) {
	n := startNode(t)
	idle := containers(demo("c", "sleep"))
	daemon := func(version string) string {
		return n.app("DaemonSet", "daemon", containers(demo("c", "sleep", "env: [{name: VERSION, value: "+version+"}]")))
	}
	others := n.app("ReplicaSet", "set", idle, "replicas: 2") + resource("v1", "ReplicationController", "controller", n.template("controller", idle))
	n.Apply(daemon("v1") + others)
	n.awaitPods("set", 2)
	n.awaitPods("controller", 1)
	n.expectEnvironment(n.awaitPods("daemon", 1)[0]+"/c", map[string]string{"VERSION": "v1"})

	n.Apply(daemon("v2"))
	n.expectEnvironment(n.awaitPods("daemon", 1)[0]+"/c", map[string]string{"VERSION": "v2"})

	n.Call(http.StatusOK, "DELETE", "/manifests?wait=3m", daemon("v2")+others)
	expect(n, "workloads left", len(n.workloads()), 0)
	expect(n, "containers left", len(n.containers()), 0)
}

func TestStatefulSetOrderAndClaims(t *testing.T) {
	n := startNode(t)
	stored := hostDir{n, filepath.Join(n.Root, "claims", "default")}
	db := func(replicas int) string {
		return n.app("StatefulSet", "db", containers(demo("c", "serve", mounts("data"), "readinessProbe: {httpGet: {path: /files/data/rows, port: 8080}, "+brisk+"}")),
			"serviceName: db", fmt.Sprint("replicas: ", replicas),
			"volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]")
	}
	n.Post(db(2) + service("db", "db", "clusterIP: None", "ports: [{port: 8080}]"))
	n.awaitReason("db-0", "ReadinessProbeFailing")
	expect(n, "pods while the first is not ready", fmt.Sprint(n.workload("db").podNames()), "[db-0]")
	n.run("db-0/c", "write", "/data/rows", "zero")
	n.awaitRunning("db-1", "c")
	n.run("db-1/c", "write", "/data/rows", "one")
	n.awaitPods("db", 2)
	expect(n, "claims", n.claims(), "default/data-db-0 declared=false [default/db-0]\ndefault/data-db-1 declared=false [default/db-1]")
	for _, name := range []string{"db-1.db", "db-1.db.default.svc.cluster.local"} {
		n.awaitName("db-0/c", name, n.Status("db-1").PodIP)
	}

	n.Apply(db(1))
	expect(n, "pods after scaling down", fmt.Sprint(n.awaitPods("db", 1)), "[db-0]")
	expect(n, "on the host", stored.read("data-db-0/rows")+stored.read("data-db-1/rows"), "zero\none\n")
	n.Apply(db(2))
	n.prints("db-1/c", "cat /data/rows", "one")
}

func TestTooManyReplicasAreRefused(t *testing.T) {
	n := startNode(t)
	web := func(replicas int) string {
		return n.app("Deployment", "web", containers(demo("c", "sleep")), fmt.Sprint("replicas: ", replicas))
	}
	n.refuses(web(1000000), "max_pods")
	n.WriteFile("web.yaml", web(1000000))
	n.AwaitBody("/manifests", "max_pods")
	expect(n, "pods", len(decode[corev1.PodList](n, n.Get("/pods")).Items), 0)

	n.WriteFile("web.yaml", web(1))
	pods := n.awaitPods("web", 1)
	running := n.instances(pods...)
	n.WriteFile("web.yaml", web(1000000))
	n.AwaitBody("/manifests", "max_pods")
	expect(n, "pods after the bad edit", strings.Join(n.awaitPods("web", 1), " "), pods[0])
	expect(n, "containers after the bad edit", n.instances(pods...), running)
}
