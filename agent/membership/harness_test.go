//go:build e2e

package membership_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"

	"podagent/agent"
	"podagent/agent/container/fake"
	"podagent/agent/internal/network/fakenet"
	"podagent/agent/membership"
	"podagent/agent/source"
	"podagent/agent/source/etcd"
	"podagent/internal/cluster"
	"podagent/internal/testkit"
	"podagent/internal/testkit/etcdtest"
	"podagent/manifests"
)

func TestMain(m *testing.M) {
	// Otherwise glog leaves files in the temporary directory.
	_ = flag.Set("logtostderr", "true")
	// These tests wait on the agent's delays far more than they compute.
	_ = flag.Set("test.parallel", "16")
	os.Exit(m.Run())
}

// store is an etcd behind a relay, which the test can cut or lead elsewhere.
type store struct {
	*testing.T
	client *clientv3.Client
	url    string

	mu     sync.Mutex
	target string
	open   []net.Conn
}

func newStore(t *testing.T) *store {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s := &store{T: t}
	s.must(err)
	s.url = "http://" + listener.Addr().String()
	s.lead(s.fresh())
	t.Cleanup(func() { _ = listener.Close(); s.lead("") })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			s.relay(near)
		}
	}()
	return s
}

// fresh starts the etcd that the test writes to from now on, and returns its address.
func (s *store) fresh() string {
	server := etcdtest.Start(s.T)
	s.client = server.Client()
	return strings.TrimPrefix(server.URL(), "http://")
}

func (s *store) relay(near net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	far, err := net.Dial("tcp", s.target)
	if err != nil {
		_ = near.Close()
		return
	}
	s.open = append(s.open, near, far)
	go func() { _, _ = io.Copy(near, far); _ = near.Close() }()
	go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
}

// lead breaks the agents' connections, and sends new ones to target, or nowhere if that is empty.
func (s *store) lead(target string) (before string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, conn := range s.open {
		_ = conn.Close()
	}
	before, s.target, s.open = s.target, target, nil
	return before
}

func (s *store) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *store) put(key, value string) (revision int64) {
	s.Helper()
	reply, err := s.client.Put(s.Context(), key, value)
	s.must(err)
	return reply.Header.Revision
}

func (s *store) delete(prefix string) {
	s.Helper()
	_, err := s.client.Delete(s.Context(), prefix, clientv3.WithPrefix())
	s.must(err)
}

// get returns a zero pair for a missing key.
func (s *store) get(key string) *mvccpb.KeyValue {
	s.Helper()
	reply, err := s.client.Get(s.Context(), key)
	s.must(err)
	return append(reply.Kvs, &mvccpb.KeyValue{})[0]
}

func (s *store) until(what string, condition func() bool) {
	s.Helper()
	testkit.Eventually(s.T, what, condition)
}

// putService stores a Service of the pods labelled app=web, with the peer port 32767.
func (s *store) putService(name string, kind corev1.ServiceType, port int) {
	s.put(cluster.ServicesPrefix+name, fmt.Sprintf(`{"peerPorts": [32767], "v1": {"metadata": {"name": %q},
		"spec": {"type": %q, "selector": {"app": "web"}, "ports": [{"port": %d, "targetPort": 8080}]}}}`, name, kind, port))
}

// machine is an agent on the fake runtime, at 10.0.0.1.
type machine struct {
	*store
	*agent.Agent
	config  agent.Config
	runtime *fakenet.Runtime
	halt    func()
}

func (s *store) machine(name string, options ...func(*agent.Config)) *machine {
	m := &machine{store: s, config: agent.Config{RootDir: s.TempDir(), Hostname: name, MaxPods: 250}}
	for _, option := range options {
		option(&m.config)
	}
	m.boot()
	s.Cleanup(func() { m.halt() })
	return m
}

// boot starts the agent on a runtime in which nothing runs.
func (m *machine) boot() {
	m.runtime = fakenet.Wrap(fake.New())
	m.runtime.AddImage("app:1")
	m.start()
}

func (m *machine) start() {
	link, err := etcd.Dial(cluster.Connection{Servers: m.url}, m.config.Hostname, netip.MustParseAddr("10.0.0.1"))
	m.must(err)
	m.config.Runtime, m.config.Sources = m.runtime, []source.Source{etcd.NewSource(link, manifests.Options{})}
	pods, err := agent.New(m.config)
	m.must(err)
	ctx, cancel := context.WithCancel(m.Context())
	var running sync.WaitGroup
	running.Go(func() { pods.Run(ctx) })
	running.Go(func() { membership.Run(ctx, link, pods) })
	m.Agent, m.halt = pods, func() {
		cancel()
		running.Wait()
		link.Close()
	}
}

// entry is a pod labelled app=web, whose container has the given further members.
func entry(id, uid string, members ...string) string {
	return fmt.Sprintf(`{"version": "v1beta1", "id": %q, "uuid": %q, "labels": {"app": "web"}, "containers": [{%s}]}`,
		id, uid, strings.Join(append(members, `"name": "c", "image": "app:1"`), ", "))
}

func (m *machine) list(entries ...string) (revision int64) {
	return m.put(cluster.ListKey(m.config.Hostname), "["+strings.Join(entries, ",")+"]")
}

func (m *machine) runs(name string) bool {
	_, running := m.runtime.Running(name, "c")
	return running
}

func (m *machine) untilRuns(name string) {
	m.Helper()
	m.until(name+" runs", func() bool { return m.runs(name) })
}

func (m *machine) status(id string) (status cluster.Status) {
	if value := m.get(cluster.StatusKey(m.config.Hostname, id)).Value; value != nil {
		m.must(json.Unmarshal(value, &status))
	}
	return status
}

func ready(status cluster.Status) bool {
	return slices.ContainsFunc(status.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func (m *machine) untilReady(id string) {
	m.Helper()
	m.until(id+" is reported ready", func() bool { return ready(m.status(id)) })
}

func (m *machine) description() (described cluster.Machine) {
	if value := m.get(cluster.MachinesPrefix + m.config.Hostname).Value; value != nil {
		m.must(json.Unmarshal(value, &described))
	}
	return described
}

func (m *machine) alive() *mvccpb.KeyValue { return m.get(cluster.AlivePrefix + m.config.Hostname) }

func (m *machine) untilProblem(text string) {
	m.Helper()
	m.until("the manifests show "+text, func() bool { return strings.Contains(fmt.Sprint(m.Manifests()), text) })
}

func (m *machine) warnings() (all string) {
	for _, event := range m.Events() {
		if event.Type == corev1.EventTypeWarning {
			all += event.Reason + ": " + event.Message + "\n"
		}
	}
	return all
}

// routed reports whether the Service web has rules.
func (m *machine) routed() bool { return m.routes() != "[]" }

// routes words those of the Service web, at its cluster IP and then on the host.
func (m *machine) routes() string {
	var all []string
	for _, route := range m.runtime.Net.Rules().Routes {
		if strings.HasPrefix(route.Group, "default/web/") {
			all = append(all, fmt.Sprintf("{%s %d %v}", route.Protocol, route.Port, route.Endpoints))
		}
	}
	return fmt.Sprint(all)
}

func (m *machine) untilRoutes(want string) {
	m.Helper()
	m.until("the routes are "+want, func() bool { return m.routes() == want })
}

// published returns the Services' ports on the host.
func (m *machine) published() (ports []int32) {
	for _, route := range m.runtime.Net.Routes("") {
		if route.Group != "" {
			ports = append(ports, int32(route.Port))
		}
	}
	return ports
}
