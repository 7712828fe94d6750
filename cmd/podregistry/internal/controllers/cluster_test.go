package controllers

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"podagent/internal/cluster"
	"podagent/internal/testkit"
	"podagent/internal/testkit/etcdtest"
	"podagent/manifests"
	"podagent/registry"
)

// rig is a real etcd and registry, whose agents are plain keys and leases.
type rig struct {
	*testing.T
	etcd     *etcdtest.Server
	client   *clientv3.Client
	registry *registry.Registry
	leases   map[string]clientv3.LeaseID
}

func newRig(t *testing.T, machines ...string) *rig {
	t.Parallel()
	r := &rig{T: t, etcd: etcdtest.Start(t), leases: map[string]clientv3.LeaseID{}}
	r.client = r.etcd.Client()
	var err error
	r.registry, err = registry.Open(t.Context(), r.client)
	r.must(err)
	for _, name := range machines {
		r.join(name)
	}
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) put(key string, value any, options ...clientv3.OpOption) {
	data, err := json.Marshal(value)
	r.must(err)
	_, err = r.client.Put(r.Context(), key, string(data), options...)
	r.must(err)
}

// join gives the machines a, b and c the addresses 10.0.0.1 to 3.
func (r *rig) join(name string) {
	lease, err := r.client.Grant(r.Context(), 3600)
	r.must(err)
	r.leases[name] = lease.ID
	r.put(cluster.MachinesPrefix+name, cluster.Machine{Address: fmt.Sprint("10.0.0.", name[0]-'a'+1)})
	r.put(cluster.AlivePrefix+name, "", clientv3.WithLease(lease.ID))
}

func (r *rig) leave(name string) {
	_, err := r.client.Revoke(r.Context(), r.leases[name])
	r.must(err)
}

// start runs a copy of the loops.
func (r *rig) start(name string, grace, settle time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(r.Context())
	config := Config{Client: r.etcd.Client(), Name: name, Grace: grace}
	var err error
	config.Registry, err = registry.Open(ctx, config.Client)
	r.must(err)
	var running sync.WaitGroup
	running.Go(func() { run(ctx, config, pace{tick: 50 * time.Millisecond, settle: settle}) })
	r.Cleanup(running.Wait)
	return func() {
		cancel()
		running.Wait()
	}
}

func (r *rig) create(body string) {
	parsed := manifests.Parse([]byte(body), manifests.Options{Origin: "test", Cluster: true})
	if len(parsed.Errors) > 0 {
		r.Fatal(parsed.Errors)
	}
	var err error
	switch object := parsed.Objects[0]; {
	case object.Pod != nil:
		_, err = r.registry.CreatePod(r.Context(), object.Pod)
	case object.Service != nil:
		_, err = r.registry.CreateService(r.Context(), object.Service)
	default:
		_, err = r.registry.CreateController(r.Context(), object.ReplicationController)
	}
	r.must(err)
}

const (
	plainSpec = `{containers: [{name: main, image: web}]}`
	portSpec  = `{containers: [{name: main, image: web, ports: [{containerPort: 80, hostPort: 8080}]}]}`
)

func (r *rig) createPod(id, spec string) {
	r.create(fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata: {name: %s}\nspec: %s", id, spec))
}

// createWeb makes a controller and a Service.
func (r *rig) createWeb(replicas int, spec string) {
	r.create("apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {selector: {app: web}, ports: [{port: 80}]}")
	r.create(fmt.Sprintf("apiVersion: v1\nkind: ReplicationController\nmetadata: {name: web}\n"+
		"spec: {replicas: %d, selector: {app: web}, template: {metadata: {labels: {app: web}}, spec: %s}}", replicas, spec))
}

func (r *rig) pods() []registry.Pod {
	pods, err := r.registry.ListPods(r.Context(), registry.Query{})
	r.must(err)
	return pods
}

// awaitLayout waits for the pods' machines, sorted, with "-" for a pod that has been told why it has none.
func (r *rig) awaitLayout(want string) {
	r.Helper()
	testkit.Eventually(r, "pods on "+want, func() bool {
		var machines []string
		for _, pod := range r.pods() {
			if machineOf(pod) == "" && pod.Unplaced != "" {
				machines = append(machines, "-")
			} else {
				machines = append(machines, machineOf(pod))
			}
		}
		slices.Sort(machines)
		return strings.Join(machines, " ") == want
	})
}

func (r *rig) reportReady() {
	for _, pod := range r.pods() {
		r.put(cluster.StatusKey(machineOf(pod), pod.Object.Name), cluster.Status{UID: pod.Object.UID, Status: readyStatus()})
	}
}

func (r *rig) awaitEndpoints(want ...string) {
	r.Helper()
	testkit.Eventually(r, fmt.Sprint("the endpoints ", want), func() bool {
		endpoints, err := r.registry.GetEndpoints(r.Context(), "web")
		return err == nil && slices.Equal(endpoints.Endpoints, want)
	})
}

func (r *rig) awaitLeader(want string) {
	r.Helper()
	testkit.Eventually(r, "the leader "+want, func() bool {
		name, err := Leader(r.Context(), r.client)
		return err == nil && name == want
	})
}

// awaitPass returns once the loops have acted on all that came before.
func (r *rig) awaitPass() {
	r.Helper()
	r.createPod("marker", plainSpec)
	testkit.Eventually(r, "a pass", func() bool {
		pod, err := r.registry.GetPod(r.Context(), "marker")
		return err == nil && machineOf(pod) != ""
	})
	r.must(r.registry.DeletePod(r.Context(), "marker", ""))
}

// written lists the pods and the endpoints with their versions.
func (r *rig) written() (versions []string) {
	for _, pod := range r.pods() {
		versions = append(versions, pod.Object.Name+"@"+pod.Object.ResourceVersion)
	}
	found, err := r.client.Get(r.Context(), cluster.EndpointsPrefix+"web")
	r.must(err)
	slices.Sort(versions)
	return append(versions, fmt.Sprint("endpoints@", found.Kvs[0].ModRevision))
}
