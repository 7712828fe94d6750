//go:build e2e

package cluster

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"podagent/internal/cluster"
	"podagent/internal/testkit"
)

// TestCluster sets up once, as that takes long. Each step builds on those before.
func TestCluster(t *testing.T) {
	r := newRig(t)
	r.step("a list written by hand", r.listByHand)
	byHand := r.containers(r.machines[0])
	r.startPodregistries()
	r.step("two tiers", r.twoTiers)
	r.step("Services, from the machines themselves", r.fromTheHosts)
	r.step("a v1 pod", r.v1Pod)
	r.step("the objects of 2014", r.earlyObjects)
	r.step("etcd's leader is killed", r.killMember)
	r.step("podregistry's leader is killed", r.killLeader)
	r.step("etcd is away", r.etcdOutage)
	r.step("a machine is cut off", r.cutOff)
	r.step("the pod written by hand was left alone", func() { r.expectUndisturbed(byHand, r.machines[0]) })
	r.step("a machine loses power", r.powerCut)
	r.step("nothing is lost", r.nothingLost)
	r.step("an agent joins the embedded etcd", r.joinEmbedded)
}

const handPod = "by-hand"

func (r *rig) listByHand() {
	m := r.machines[0]
	r.put(cluster.ListKey(m.name), fmt.Sprintf(`[{"version": "v1beta1", "id": %q,
		"containers": [{"name": "web", "image": %q, "ports": [{"containerPort": 80, "hostPort": 7070}]}]}]`, handPod, webImage))
	r.eventually("the pod answers", func() error { return answeredBy(fromOutside(m, 7070), []pod{{ID: handPod}}) })
	for _, other := range r.machines[1:] {
		if pods := other.agentPods(); len(pods) > 0 {
			r.Errorf("%s runs %v", other.name, pods)
		}
	}
}

func (r *rig) postExample() {
	r.Helper()
	for _, post := range [][2]string{{servicesPath, "services.yaml"}, {controllersPath, "controllers.yaml"}} {
		content, err := os.ReadFile(filepath.Join(testkit.RepoRoot(r), "manifests/examples/two-tier", post[1]))
		r.must(err)
		r.post(post[0], string(content))
	}
}

// twoTiers leaves a front pod on a machine that has no back pod.
func (r *rig) twoTiers() {
	r.postExample()
	t := r.awaitTiers()
	r.expectSpread(t.front)
	r.expectSpread(t.back)
	r.awaitSettled()
}

func (r *rig) expectSpread(pods []pod) {
	r.Helper()
	taken := map[string]bool{}
	for _, p := range pods {
		if taken[p.host()] {
			r.Fatalf("two replicas share %s: %+v", p.host(), pods)
		}
		taken[p.host()] = true
		if want := r.machine(p.host()).address; p.CurrentState.HostIP != want {
			r.Errorf("%s has the host IP %q, want %s", p.ID, p.CurrentState.HostIP, want)
		}
	}
}

// v1Pod leaves the pod "bare" beside a replica of each tier.
func (r *rig) v1Pod() {
	m := r.machine(r.awaitReady("tier=back", 2)[0].host())
	r.post(podsPath, fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: bare, labels: {name: bare}}
spec:
  nodeName: %s
  volumes: [{name: shared, emptyDir: {medium: Memory}}]
  initContainers:
  - name: prepare
    image: %[2]s
    args: [write, /shared/back, "$(BACK_SERVICE_HOST):$(BACK_SERVICE_PORT) $(SERVICE_HOST)"]
    volumeMounts: [{name: shared, mountPath: /shared}]
  containers:
  - name: server
    image: %[2]s
    readinessProbe: {httpGet: {path: /readyz, port: 8080}, periodSeconds: 1}
    volumeMounts: [{name: shared, mountPath: /shared}]
`, m.name, image))
	var bare pod
	r.eventually("it serves what its init container wrote", func() (err error) {
		if bare, err = read[pod](r.api, podsPath+"/bare"); err != nil || bare.CurrentState.Status != "Running" {
			return fmt.Errorf("%+v, %w", bare, err)
		}
		written, err := r.atPod(bare, "/files/shared/back")()
		if want := "back:80 " + m.address + "\n"; err == nil && written != want {
			r.Fatalf("it wrote %q, want %q", written, want)
		}
		return err
	})
	if bare.CurrentState.Ready || bare.host() != m.name {
		r.Fatalf("got %+v, want it on %s and not ready", bare, m.name)
	}
	if got := m.agent.Get("/run/bare/server?cmd=/demo+fstype+/shared"); !strings.HasPrefix(got, "tmpfs") {
		r.Errorf("its memory volume is %q", got)
	}
	m.agent.Get("/run/bare/server?cmd=/demo+touch+/tmp/ready")
	r.awaitReady("name=bare", 1)
}

// placements returns each pod's machine as the registry has it, with the pod written by hand.
func (r *rig) placements() (map[string]string, error) {
	pods, err := r.pods("")
	placements := map[string]string{handPod: r.machines[0].name}
	for _, p := range pods {
		placements[p.ID] = p.host()
	}
	return placements, err
}

// awaitSettled waits until each pod is in the list of its machine and no other, and the agents run just those.
func (r *rig) awaitSettled() (placements map[string]string) {
	r.Helper()
	r.eventually("the registry, the lists and the agents agree", func() (err error) {
		if placements, err = r.placements(); err != nil {
			return err
		}
		running := map[string][]string{}
		for _, m := range r.machines {
			for _, id := range m.agentPods() {
				running[id] = append(running[id], m.name)
			}
		}
		onlyOn := func(want string, got []string) bool { return slices.Equal(got, []string{want}) }
		if listings := r.listings(); !maps.EqualFunc(placements, listings, onlyOn) || !maps.EqualFunc(placements, running, onlyOn) {
			return fmt.Errorf("the registry has %v, the lists %v and the agents %v", placements, listings, running)
		}
		return nil
	})
	return placements
}

func (r *rig) nothingLost() {
	r.awaitTiers()
	r.awaitReady("name=worker", 2)
	if placements := r.awaitSettled(); len(placements) != 9 || placements["bare"] == "" {
		r.Errorf("got %v, want 7 replicas, the bare pod and the one written by hand", placements)
	}
	for path, want := range map[string][]string{
		controllersPath: {"back", "front", "worker"},
		servicesPath:    {"back", "front"},
		endpointsPath:   {"back", "front"},
		minionsPath:     {"one", "three", "two"},
	} {
		list, err := read[struct{ Items []struct{ ID string } }](r.api, path)
		r.must(err)
		var got []string
		for _, item := range list.Items {
			got = append(got, item.ID)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			r.Errorf("%s has %v, want %v", path, got, want)
		}
	}
	r.eventually("the pod written by hand answers", func() error { return answeredBy(fromOutside(r.machines[0], 7070), []pod{{ID: handPod}}) })
}
