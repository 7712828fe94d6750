package server

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	cadvisor "github.com/google/cadvisor/info/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent"
	"podagent/agent/container"
	"podagent/manifests"
)

// secret stands wherever a pod can hold one.
const secret = "hunter2"

var noon = metav1.Date(2030, time.January, 2, 12, 0, 0, 5, time.FixedZone("", 3600))

// fakeAgent is set up before it is served. Calls that act are recorded, and
// return err.
type fakeAgent struct {
	pods      []*agent.Pod
	events    []corev1.Event
	manifests []agent.Manifest
	outcome   agent.Outcome
	err       error
	wait      func(context.Context) []agent.Unsettled
	logs      func(context.Context) io.ReadCloser
	exec      func(ctx context.Context, limit int) ([]byte, error)

	mutex sync.Mutex
	calls []string
}

func newFake() *fakeAgent {
	return &fakeAgent{
		pods:    []*agent.Pod{newPod("default", "web", "u1"), newPod("shop", "db", "u2")},
		outcome: agent.Outcome{Created: []string{"default/web"}},
		wait:    func(context.Context) []agent.Unsettled { return nil },
		logs:    func(context.Context) io.ReadCloser { return io.NopCloser(strings.NewReader("<html>\n")) },
		exec:    func(context.Context, int) ([]byte, error) { return []byte("<html>\n"), nil },
	}
}

func newPod(namespace, name string, uid types.UID) *agent.Pod {
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: noon}}
	ended := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Signal: 9, Reason: "OOMKilled", Message: secret, StartedAt: noon, FinishedAt: noon}}
	waiting := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff", Message: secret}}
	probe := &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{HTTPHeaders: []corev1.HTTPHeader{{Name: "Key", Value: secret}}}}}
	return &agent.Pod{
		PodIdentity: container.PodIdentity{UID: uid, Namespace: namespace, Name: name, Source: "file"},
		Sandbox:     corev1.ContainerStatus{Name: container.SandboxName, Image: "sandbox", State: running},
		Object: &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: uid, Annotations: map[string]string{"note": secret}},
			Spec: corev1.PodSpec{
				InitContainers: []corev1.Container{{Name: "setup", Image: "setup:1", Args: []string{secret}}},
				Containers:     []corev1.Container{{Name: "app", Image: "app:1", Command: []string{secret}, Env: []corev1.EnvVar{{Name: "KEY", Value: secret}}, LivenessProbe: probe}},
			},
			Status: corev1.PodStatus{
				Phase: corev1.PodRunning, Message: secret, PodIP: "192.0.2.7",
				Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse, Reason: "ContainersNotReady", Message: secret}},
				ContainerStatuses: []corev1.ContainerStatus{
					{Name: "app", Image: "app:1", State: running, Ready: true},
					{Name: "job", Image: "job:1", State: ended},
					{Name: "loop", Image: "loop:1", State: waiting, LastTerminationState: ended, RestartCount: 3},
				},
			},
		},
	}
}

func (f *fakeAgent) record(format string, args ...any) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.calls = append(f.calls, fmt.Sprintf(format, args...))
	return f.err
}

// takeCalls returns the calls since it was last asked.
func (f *fakeAgent) takeCalls() string {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	calls := strings.Join(f.calls, "; ")
	f.calls = nil
	return calls
}

func (f *fakeAgent) Healthy() error              { return f.err }
func (f *fakeAgent) Pods() []*agent.Pod          { return f.pods }
func (f *fakeAgent) Events() []corev1.Event      { return f.events }
func (f *fakeAgent) Manifests() []agent.Manifest { return f.manifests }

func (f *fakeAgent) FindPod(namespace, name string) (*agent.Pod, bool) {
	for _, pod := range f.pods {
		if pod.Namespace == namespace && pod.Name == name || pod.FullName() == name {
			return pod, true
		}
	}
	return nil, false
}

func (f *fakeAgent) Post(_ context.Context, post agent.Post) (agent.Outcome, error) {
	mode := map[agent.PostMode]string{agent.Merge: "merge", agent.Delete: "delete", agent.ReplaceWithOne: "one", agent.ReplaceWithList: "list"}[post.Mode]
	return f.outcome, f.record("post %s %.20q (%d bytes) dryRun=%v", mode, post.Body, len(post.Body), post.DryRun)
}

func (f *fakeAgent) DeletePod(_ context.Context, namespace, name string) (agent.Outcome, error) {
	return f.outcome, f.record("delete %s/%s", namespace, name)
}

func (f *fakeAgent) RestartPod(_ context.Context, namespace, name string, pull bool) (agent.Outcome, error) {
	return f.outcome, f.record("restart %s/%s pull=%v", namespace, name, pull)
}

func (f *fakeAgent) Wait(ctx context.Context, outcome agent.Outcome) []agent.Unsettled {
	_ = f.record("wait %v", outcome.Created)
	return f.wait(ctx)
}

func (f *fakeAgent) Logs(ctx context.Context, pod *agent.Pod, name string, previous bool, options container.LogOptions) (io.ReadCloser, error) {
	call := fmt.Sprintf("logs %s %s", pod.UID, name)
	for _, part := range []struct {
		set  bool
		text string
	}{{previous, " previous"}, {options.Follow, " follow"}, {options.Timestamps, " timestamps"}} {
		if part.set {
			call += part.text
		}
	}
	if options.Tail != nil {
		call += fmt.Sprint(" tail=", *options.Tail)
	}
	if !options.Since.IsZero() {
		call += fmt.Sprint(" since=", time.Since(options.Since).Round(time.Hour))
	}
	if err := f.record("%s", call); err != nil {
		return nil, err
	}
	return f.logs(ctx), nil
}

func (f *fakeAgent) Exec(ctx context.Context, pod *agent.Pod, name string, command []string, limit int) ([]byte, error) {
	if err := f.record("exec %s %s %q", pod.UID, name, command); err != nil {
		return nil, err
	}
	return f.exec(ctx, limit)
}

func (f *fakeAgent) MachineInfo() (*cadvisor.MachineInfo, error) {
	return &cadvisor.MachineInfo{NumCores: 4}, f.err
}

func (f *fakeAgent) Stats(_ context.Context, query agent.StatsQuery) (*cadvisor.ContainerInfo, error) {
	target := "machine"
	if query.Pod != nil {
		target = string(query.Pod.UID) + "/" + query.Container
	}
	info := &cadvisor.ContainerInfo{Spec: cadvisor.ContainerSpec{
		Envs:   map[string]string{"KEY": secret},
		Labels: map[string]string{"note": secret, "io.kubernetes.pod.name": "web"},
	}}
	return info, f.record("stats %s n=%d years=%d-%d", target, query.NumStats, query.Start.Year(), query.End.Year())
}

func (*fakeAgent) Caveats(agent.Outcome) []manifests.Problem { return nil }

func (*fakeAgent) Claims() ([]agent.Claim, error) {
	return []agent.Claim{{Namespace: "default", Name: "data", Path: "/var/lib/podagent/claims/default/data", Declared: true}}, nil
}

func (f *fakeAgent) DeleteClaim(_ context.Context, namespace, name string) (agent.Outcome, error) {
	return f.outcome, f.record("delete claim %s/%s", namespace, name)
}

func (*fakeAgent) Workloads() []agent.Workload {
	return []agent.Workload{{Kind: manifests.KindDeployment, Namespace: "default", Name: "web"}}
}

func (*fakeAgent) Services() []agent.Service { return nil }
