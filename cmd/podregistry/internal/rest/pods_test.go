package rest

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"

	"podagent/internal/cluster"
	"podagent/manifests"
	"podagent/registry"
)

var running = corev1.PodStatus{
	Phase: corev1.PodRunning, PodIP: "172.17.0.2",
	Conditions:        []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
	ContainerStatuses: []corev1.ContainerStatus{{Name: "c", Image: "app", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}},
}

func waiting(reason, message string) corev1.PodStatus {
	return corev1.PodStatus{Phase: corev1.PodPending, ContainerStatuses: []corev1.ContainerStatus{
		{Name: "c", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}},
	}}
}

func TestCurrentState(t *testing.T) {
	s := serve(t)
	s.want(201, "POST pods "+plainPod("web", "box"), `"warnings":[{"origin":"request body","line":1,"message":"machine \"box\" has never reported`)
	s.join("box")
	s.want(200, "GET pods/web", `"status":"Waiting","host":"box","hostIP":"10.0.0.7","ready":false`, "not reported on it yet")
	s.report("web", cluster.Status{Status: waiting("ErrImagePull", "no such image")})
	s.want(200, "GET pods/web", `"message":"container c: ErrImagePull: no such image"`)
	s.report("web", cluster.Status{Status: corev1.PodStatus{Phase: corev1.PodFailed, Reason: "DeadlineExceeded"}})
	s.want(200, "GET pods/web", `"status":"Terminated"`, `"message":"DeadlineExceeded"`)
	s.report("web", cluster.Status{Status: running, Refused: "privileged"})
	s.want(200, "GET pods/web", `"ready":true,"message":"its agent refuses it: privileged"`)
	s.report("web", cluster.Status{Status: running})
	s.want(200, "GET pods/web", `"currentState":{"status":"Running","host":"box","hostIP":"10.0.0.7","podIP":"172.17.0.2","ready":true,`+
		`"info":{"c":{"state":{"running":{}},"restartCount":0,"image":"app"}}}`)
	s.want(200, "PUT pods/web "+s.want(200, "GET pods/web?apiVersion=v1", `"phase":"Running"`, `"type":"Ready","status":"True"`), "!warnings")
	s.silence("box")
	s.want(200, "GET pods/web", `"status":"Running"`, `"ready":false`, "last known")
	s.want(200, "GET pods/web?apiVersion=v1", `"reason":"MachineSilent"`, `!"status":"True"`)
}

func TestPutDoesNotLoseAFieldToASlip(t *testing.T) {
	s := serve(t)
	const pod = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"web"},"spec":{"nodeName":"box","containers":[{"name":"c","image":"app","workingDir":"/tmp"}]}}`
	s.want(201, "POST pods "+pod)
	s.want(400, "PUT pods/web "+strings.Replace(pod, "workingDir", "workdir", 1), "workingDir is in force")
	s.want(200, "GET pods/web", `"workingDir":"/tmp"`)
}

func TestPostWaitsForTheScheduler(t *testing.T) {
	s := serve(t)
	s.join("box")
	s.want(201, "POST pods?wait=10ms "+plainPod("unseen", ""), "waits for the scheduler")
	for id, decide := range map[string]func(registry.Pod) error{
		`box`: func(pod registry.Pod) error {
			return s.store.Place(t.Context(), []registry.Placement{{Pod: pod, Machine: "box"}})[0]
		},
		`full`: func(pod registry.Pod) error { return s.store.Explain(t.Context(), pod, "full") },
	} {
		created := s.client.Watch(t.Context(), cluster.IndexPrefix+id, clientv3.WithRev(1))
		decided := make(chan error, 1)
		go func() {
			<-created
			decided <- decide(must(s.store.GetPod(t.Context(), id)))
		}()
		s.want(201, "POST pods?wait=30s "+plainPod(id, ""), map[string]string{"box": `"host":"box"`, "full": `"message":"full"`}[id])
		check(<-decided)
	}
}

func TestAV1PodReachesItsMachineWhole(t *testing.T) {
	s := serve(t)
	s.join("box")
	s.want(201, "POST pods "+strings.Replace(richPod, "spec: {", "spec: {nodeName: box, ", 1), "!warnings")
	parse := func(data []byte) *corev1.Pod {
		return manifests.Parse(data, manifests.Options{Cluster: true}).Pods()[0]
	}
	got, want := parse(must(s.client.Get(t.Context(), cluster.ListKey("box"))).Kvs[0].Value), parse([]byte(richPod))
	for _, containers := range [][]corev1.Container{got.Spec.InitContainers, got.Spec.Containers} {
		var own []corev1.EnvVar
		for _, variable := range containers[0].Env {
			if variable.Name != "SERVICE_HOST" {
				own = append(own, variable)
			}
		}
		containers[0].Env = own
	}
	got.UID = ""
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the pod changed on its way:\n%s", diff)
	}
}

func TestControllers(t *testing.T) {
	s := serve(t)
	s.join("box")
	s.want(201, "POST pods "+plainPod("bare", "box"))
	s.want(201, "POST pods "+strings.Replace(plainPod("foreign", "box"), "{", "{namespace: other, ", 1))
	s.want(201, "POST pods "+strings.Replace(plainPod("db", "box"), "app: web", "app: db", 1))
	s.report("bare", cluster.Status{Status: running})
	s.want(201, "POST replicationControllers "+plainController, `"currentState":{"replicas":1,"readyReplicas":1}`)
	replica := must(s.store.CreateReplica(t.Context(), must(s.store.GetController(t.Context(), "web")))).Object.Name
	s.silence("box")
	s.want(200, "GET replicationControllers", `"currentState":{"replicas":2,"readyReplicas":0}`)
	s.want(200, "GET replicationControllers/web?apiVersion=v1", `"status":{"replicas":2}`)
	s.want(400, "DELETE replicationControllers/web?cascade=maybe", "true or false")
	for _, step := range [][2]string{{"", "web"}, {"?cascade=false", ""}} {
		s.want(200, "DELETE replicationControllers/web"+step[0])
		if got := must(s.store.GetPod(t.Context(), replica)).Controller; got != step[1] {
			t.Errorf("after a DELETE%s the pod's controller is %q", step[0], got)
		}
		s.want(201, "POST replicationControllers "+plainController)
	}
}
