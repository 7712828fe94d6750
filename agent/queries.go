package agent

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	cadvisor "github.com/google/cadvisor/info/v1"
	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/agent/internal/catalog"
	"podagent/agent/internal/plan"
	"podagent/agent/internal/podspec"
	"podagent/agent/internal/stats"
	"podagent/agent/internal/status"
	"podagent/internal/errclass"
)

// Healthy returns why the agent cannot do its work, or nil.
func (a *Agent) Healthy() error { return a.monitor.health() }

// Events returns what happened lately, oldest first.
func (a *Agent) Events() []corev1.Event { return a.events.List() }

// Pods returns every pod, sorted by namespace and name.
func (a *Agent) Pods() []*Pod {
	reports := a.podReports()
	pods := make([]*Pod, len(reports))
	for i, report := range reports {
		pods[i] = podOf(report)
	}
	slices.SortFunc(pods, func(a, b *Pod) int { return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name)) })
	return pods
}

// FindPod finds a pod by its name in namespace, or else by its full name.
func (a *Agent) FindPod(namespace, name string) (*Pod, bool) {
	if report := a.fleet.report(catalog.PodKey(namespace, name)); report != nil && !podspec.IsGateway(name) {
		return podOf(report), true
	}
	// Of a full name's three parts, only the first can hold dots.
	if parts := strings.Split(name, "."); len(parts) >= 3 {
		short := strings.Join(parts[:len(parts)-2], ".")
		if report := a.fleet.report(catalog.PodKey(parts[len(parts)-2], short)); report != nil && !podspec.IsGateway(short) && report.FullName() == name {
			return podOf(report), true
		}
	}
	return nil, false
}

// podReports leaves out the gateways of Services.
func (a *Agent) podReports() []*status.Report {
	return slices.DeleteFunc(a.fleet.reports(), func(report *status.Report) bool { return podspec.IsGateway(report.Name) })
}

func podOf(report *status.Report) *Pod {
	return &Pod{PodIdentity: report.PodIdentity, Object: report.Object, Sandbox: report.Sandbox, observed: report.Observed}
}

// Manifests returns the state of every file, URL and posted object.
func (a *Agent) Manifests() []Manifest {
	a.mu.Lock()
	defer a.mu.Unlock()
	var all []Manifest
	for _, report := range a.catalog.Reports() {
		all = append(all, Manifest{
			Source: report.Source, Origin: report.Origin, State: ManifestState(report.State),
			Objects: report.Objects, Errors: report.Errors, Warnings: report.Warnings,
		})
	}
	return all
}

// Logs streams the log of a container's latest run, or of the run that its
// status shows as its last state.
func (a *Agent) Logs(ctx context.Context, pod *Pod, name string, previous bool, options container.LogOptions) (io.ReadCloser, error) {
	current, err := pod.container(name)
	if err != nil {
		return nil, err
	}
	runs := pod.observed.RunsOf(name)
	if previous && current.State.Waiting == nil && len(runs) > 0 {
		runs = runs[1:]
	}
	switch {
	case previous && len(runs) == 0:
		return nil, errclass.Errorf(ErrNotFound, "container %s has no earlier run", name)
	case len(runs) == 0:
		return nil, notRunning(current)
	case runs[0].Gone:
		return nil, errclass.Errorf(ErrNotFound, "that run of container %s has been deleted, with its log", name)
	}
	return a.config.Runtime.Logs(ctx, runs[0].ID, options)
}

// Exec runs a command in a running container, as container.Runtime does.
func (a *Agent) Exec(ctx context.Context, pod *Pod, name string, command []string, outputLimit int) ([]byte, error) {
	id, err := pod.running(name)
	if err != nil {
		return nil, err
	}
	return a.config.Runtime.Exec(ctx, id, command, outputLimit)
}

func (p *Pod) running(name string) (container.ID, error) {
	current, err := p.container(name)
	if err != nil {
		return "", err
	}
	if current.State.Running == nil {
		return "", notRunning(current)
	}
	return p.observed.RunsOf(name)[0].ID, nil
}

func (p *Pod) container(name string) (corev1.ContainerStatus, error) {
	var names []string
	for _, current := range slices.Concat(p.Object.Status.InitContainerStatuses, p.Object.Status.ContainerStatuses) {
		if current.Name == name {
			return current, nil
		}
		names = append(names, current.Name)
	}
	return corev1.ContainerStatus{}, errclass.Errorf(ErrNotFound, "pod %s/%s has no container %q: it has %s", p.Namespace, p.Name, name, strings.Join(names, ", "))
}

func notRunning(current corev1.ContainerStatus) error {
	if waiting := current.State.Waiting; waiting != nil {
		return errclass.Errorf(container.ErrNotRunning, "container %s is not running: %s: %s", current.Name, waiting.Reason, waiting.Message)
	}
	return errclass.Errorf(container.ErrNotRunning, "container %s has finished", current.Name)
}

// MachineInfo describes the machine's hardware.
func (a *Agent) MachineInfo() (*cadvisor.MachineInfo, error) { return a.stats.MachineInfo() }

// Stats returns samples of resource use, oldest first.
func (a *Agent) Stats(ctx context.Context, query StatsQuery) (*cadvisor.ContainerInfo, error) {
	window := stats.Query{NumStats: query.NumStats, Start: query.Start, End: query.End}
	if query.Pod == nil {
		return a.stats.Machine(ctx, window)
	}
	pod := statsPod(query.Pod.PodIdentity, query.Pod.observed)
	if query.Container == "" {
		return a.stats.Pod(ctx, pod, window)
	}
	// The sandbox answers to its name unless a container has taken that.
	switch current, err := query.Pod.container(query.Container); {
	case err != nil && query.Container != container.SandboxName:
		return nil, err
	case err == nil && current.State.Running == nil:
		// Anyone on loopback may ask, and a waiting message can quote a command.
		return nil, errclass.Errorf(container.ErrNotRunning, "container %s is not running", current.Name)
	}
	return a.stats.Container(ctx, pod, query.Container, window)
}

func (a *Agent) statsPods() []stats.Pod {
	var pods []stats.Pod
	for _, report := range a.podReports() {
		pods = append(pods, statsPod(report.PodIdentity, report.Observed))
	}
	return pods
}

func statsPod(identity container.PodIdentity, observed plan.Observed) stats.Pod {
	sandbox := observed.LiveSandbox()
	pod := stats.Pod{PodIdentity: identity, Sandbox: stats.Process{ID: sandbox.ID, Name: sandbox.Name, PID: sandbox.PID, CreatedAt: sandbox.CreatedAt}}
	for _, run := range observed.Runs {
		if run.Running() {
			process := stats.Process{ID: run.ID, Name: run.Name, Image: run.ImageID, PID: run.PID, CreatedAt: run.CreatedAt}
			if run.Spec != nil {
				process.Image = run.Spec.Image
			}
			pod.Containers = append(pod.Containers, process)
		}
	}
	return pod
}
