package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"

	"podagent/internal/cluster"
	"podagent/internal/testkit/etcdtest"
	"podagent/manifests"
)

// rig is a Registry on an etcd of its own.
type rig struct {
	*Registry
	t    *testing.T
	ctx  context.Context
	etcd *etcdtest.Server
}

func newRig(t *testing.T) rig {
	t.Parallel()
	return newSerialRig(t)
}

// newSerialRig is for a test that would run the others' calls into their deadlines.
func newSerialRig(t *testing.T) rig {
	return rig{t: t, ctx: t.Context(), etcd: etcdtest.Start(t)}.another()
}

// another shares nothing but etcd, as a second process would.
func (r rig) another(options ...grpc.DialOption) rig {
	client := must(clientv3.New(clientv3.Config{Endpoints: []string{r.etcd.URL()}, Logger: zap.NewNop(), DialOptions: options}))
	r.t.Cleanup(func() { _ = client.Close() })
	r.Registry = must(Open(r.ctx, client))
	return r
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func failure[T any](_ T, err error) error { return err }

// is checks an error's class, which may be nil, and its words.
func (r rig) is(err, class error, words ...string) {
	r.t.Helper()
	if !errors.Is(err, class) {
		r.t.Fatalf("got error %v, want %v", err, class)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			r.t.Errorf("%q does not say %q", err, word)
		}
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func (r rig) put(key, value string) int64 {
	return must(r.client.Put(r.ctx, key, value)).Header.Revision
}

func (r rig) putStatus(machine, id string, status cluster.Status) {
	r.put(cluster.StatusKey(machine, id), string(must(json.Marshal(status))))
}

func (r rig) value(key string) string {
	for _, kv := range must(r.client.Get(r.ctx, key)).Kvs {
		return string(kv.Value)
	}
	return "absent"
}

func (r rig) keys(prefix string) (keys []string) {
	for _, kv := range must(r.client.Get(r.ctx, prefix, clientv3.WithPrefix(), clientv3.WithKeysOnly())).Kvs {
		keys = append(keys, strings.TrimPrefix(string(kv.Key), prefix))
	}
	return keys
}

func objects(text string) []manifests.Object {
	result := parse([]byte(text))
	if len(result.Errors) > 0 {
		panic(result.Errors[0].String())
	}
	return result.Objects
}

// listed returns a machine's pods as its agent reads them.
func (r rig) listed(machine string) (pods []*corev1.Pod) {
	for _, object := range objects(r.value(cluster.ListKey(machine))) {
		pods = append(pods, object.Pod)
	}
	return pods
}

func (r rig) ids(machine string) (ids []string) {
	for _, pod := range r.listed(machine) {
		ids = append(ids, pod.Name)
	}
	return ids
}

func newPod(id, machine string, hostPorts ...int32) *corev1.Pod {
	pod := objects(`{"version": "v1beta1", "id": "x", "containers": [{"name": "c", "image": "web:1"}]}`)[0].Pod
	pod.Name, pod.Spec.NodeName = id, machine
	for _, port := range hostPorts {
		pod.Spec.Containers[0].Ports = append(pod.Spec.Containers[0].Ports, corev1.ContainerPort{ContainerPort: 80, HostPort: port, Protocol: corev1.ProtocolTCP})
	}
	return pod
}

func newController(id string) *corev1.ReplicationController {
	return objects(fmt.Sprintf(`{kind: ReplicationController, id: %s, labels: {tier: front}, desiredState: {replicas: 2, replicaSelector: {app: web},
  podTemplate: {labels: {app: web}, desiredState: {manifest: {containers: [{name: c, image: "web:1"}]}}}}}`, id))[0].ReplicationController
}

func newService(id string, kind corev1.ServiceType, ports ...int32) *corev1.Service {
	var declared []string
	for _, port := range ports {
		declared = append(declared, fmt.Sprintf("{name: p%d, port: %[1]d}", port))
	}
	return objects(fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {type: %s, selector: {app: web}, ports: [%s]}}`,
		id, kind, strings.Join(declared, ", ")))[0].Service
}

// eachPodOnce checks that lists, pod keys and the index all tell of the same count pods.
func (r rig) eachPodOnce(machines []string, count int) {
	r.t.Helper()
	listed, stored, indexed := map[string]string{}, map[string]string{}, map[string]string{}
	for _, machine := range machines {
		for _, id := range r.ids(machine) {
			listed[id] += machine
		}
		for _, id := range r.keys(cluster.PodKey(machine, "")) {
			stored[id] += machine
		}
	}
	for _, kv := range must(r.client.Get(r.ctx, cluster.IndexPrefix, clientv3.WithPrefix())).Kvs {
		indexed[keyValueOf(kv).id()] = string(kv.Value)
	}
	equal(r.t, len(indexed), count)
	equal(r.t, listed, indexed)
	equal(r.t, stored, indexed)
	equal(r.t, r.keys(cluster.PendingPrefix), nil)
}
