package services_test

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"podagent/agent/container"
	"podagent/agent/container/fake"
	"podagent/agent/internal/events"
	"podagent/agent/internal/reason"
	"podagent/agent/internal/services"
	"podagent/agent/internal/services/fakepath"
)

// rig is a Manager in virtual time. The runtime's first subnet is 10.0.0.0/16.
type rig struct {
	*testing.T
	*services.Manager
	root    string
	runtime *fake.Runtime
	path    *fakepath.Path
	events  *events.Recorder
	world   atomic.Pointer[services.World]
	stop    func()

	nameChanges, changes atomic.Int32
}

func inRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, root: t.TempDir(), runtime: fake.New(), path: &fakepath.Path{}, stop: func() {}}
		defer func() { r.stop() }()
		r.restart(services.World{})
		test(r)
	})
}

func (r *rig) config() services.Config {
	return services.Config{
		RootDir: r.root, Runtime: r.runtime, Events: r.events, DataPath: r.path,
		World:        func() services.World { return *r.world.Load() },
		NamesChanged: func() { r.nameChanges.Add(1) },
		Changed:      func() { r.changes.Add(1) },
	}
}

// restart replaces the Manager by one that first sees the given World.
func (r *rig) restart(world services.World) {
	r.Helper()
	r.stop()
	r.world.Store(&world)
	r.events = events.NewRecorder("node", func() {})
	manager, err := services.New(r.config())
	r.must(err)
	ctx, cancel := context.WithCancel(r.Context())
	var running sync.WaitGroup
	running.Go(func() { manager.Run(ctx) })
	r.Manager, r.stop = manager, func() { cancel(); running.Wait() }
	synctest.Wait()
}

func (r *rig) show(world services.World) {
	r.world.Store(&world)
	r.Wake()
	synctest.Wait()
}

func (r *rig) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) file() string { return filepath.Join(r.root, "services.json") }

func expect[T comparable](r *rig, what string, got, want T) {
	r.Helper()
	if got != want {
		r.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (r *rig) status(name string) services.Status {
	r.Helper()
	all := r.Statuses()
	at := slices.IndexFunc(all, func(s services.Status) bool { return s.Name == name })
	if at < 0 {
		r.Fatalf("%s has no status", name)
	}
	return all[at]
}

func (r *rig) expectReason(name string, why reason.Reason, part string) {
	r.Helper()
	if s := r.status(name); s.Reason != string(why) || !strings.Contains(s.Message, part) || s.Settled != (why == "") {
		r.Errorf("%s: got %q, %q, settled %v; want %q with %q", name, s.Reason, s.Message, s.Settled, why, part)
	}
}

func (r *rig) sendsTo(gateway container.ID) string {
	return strings.Join(r.path.Endpoints(gateway), " ")
}

func (r *rig) resolve(namespace, name string) string {
	hosts, _ := r.Hosts(namespace)
	var addresses []string
	for _, host := range hosts {
		if slices.Contains(host.Names, name) {
			addresses = append(addresses, host.IP)
		}
	}
	return strings.Join(addresses, " ")
}

// warnings words each event as "<object> <reason> <count>".
func (r *rig) warnings() string {
	var all []string
	for _, event := range r.events.List() {
		all = append(all, fmt.Sprint(event.InvolvedObject.Name, " ", event.Reason, " ", event.Count))
	}
	return strings.Join(all, ", ")
}

// service leads port 80 to 8080 of the pods labelled app=web. Its gateway has its name as ID.
func service(name string) services.Service {
	object := &corev1.Service{Spec: corev1.ServiceSpec{
		Selector: map[string]string{"app": "web"},
		Ports:    []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromInt32(8080)}},
	}}
	object.Namespace, object.Name = "default", name
	s := services.Service{Object: object}
	s.Gateway.ID, s.Gateway.IP, s.Gateway.PID = container.ID(name), "10.0.0.2", 100
	return s
}

func headless(name string) services.Service {
	s := services.Service{Object: service(name).Object}
	s.Object.Spec.ClusterIP = corev1.ClusterIPNone
	return s
}

// pod is ready and labelled app=web. Its address is its UID.
func pod(ip string, edits ...func(*services.Backend)) services.Backend {
	b := services.Backend{UID: types.UID(ip), Object: &corev1.Pod{}, Ready: true}
	b.Object.Namespace, b.Object.Labels, b.Sandbox.IP = "default", map[string]string{"app": "web"}, ip
	for _, edit := range edits {
		edit(&b)
	}
	return b
}

func unready(b *services.Backend) { b.Ready = false }
func leaving(b *services.Backend) { b.Leaving = true }

func listens(ports ...corev1.ContainerPort) func(*services.Backend) {
	return func(b *services.Backend) { b.Object.Spec.Containers = []corev1.Container{{Ports: ports}} }
}

func one(s services.Service, pods ...services.Backend) services.World {
	return services.World{Services: []services.Service{s}, Pods: pods}
}

func several(names ...string) services.World {
	var world services.World
	for _, name := range names {
		world.Services = append(world.Services, service(name))
	}
	return world
}

func blind(world services.World) services.World {
	world.Stale = true
	return world
}
