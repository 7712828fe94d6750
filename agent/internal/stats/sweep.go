package stats

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/golang/glog"
	"github.com/moby/sys/mountinfo"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/agent/usage"
	"podagent/internal/common/safetext"
)

const (
	// A CPU rate over less than shortestWindow is mostly noise, and one over
	// more than longestWindow is not current.
	shortestWindow, longestWindow = 500 * time.Millisecond, 20 * time.Second
	// sweepTimeout lets two sweeps end within Prometheus's default scrape timeout.
	sweepTimeout = 4 * time.Second
	// podsAtOnce matters only where the runtime is asked: cgroup reads take turns.
	podsAtOnce = 16
)

// sweeper reads the machine and every pod, for one caller at a time.
type sweeper struct {
	host              *host
	now               clock
	nodeName, rootDir string

	// swept is when the last sweep began.
	swept    instant
	nodeRate rate
	pods     map[types.UID]*sweptPod
}

type sweptPod struct {
	meter *podMeter
	rates map[container.ID]rate

	latest reading
	at     instant
	err    error
}

// rate follows a CPU counter.
type rate struct {
	// total was the counter at the end of the window.
	total     time.Duration
	at        instant
	window    time.Duration
	nanoCores uint64
}

// next keeps the rate as it is until enough time has passed for a new one.
// The first is the mean since started.
func (r rate) next(total time.Duration, at instant, started time.Time) rate {
	window := at.elapsed - r.at.elapsed
	switch {
	case r.window == 0:
		window = max(at.wall.Sub(started), shortestWindow)
	case window < shortestWindow:
		return r
	}
	return rate{total: total, at: at, window: window, nanoCores: uint64(float64(max(total-r.total, 0)) / window.Seconds())}
}

// ensureBaseline gives the next sweep something to take rates from.
func (s *sweeper) ensureBaseline(ctx context.Context, pods []Pod) {
	if now := s.now(); s.pods != nil && now.elapsed-s.swept.elapsed <= longestWindow && !now.jumpedSince(s.swept) {
		return
	}
	if _, err := s.sweep(ctx, pods); err == nil {
		time.Sleep(shortestWindow)
	}
}

func (s *sweeper) sweep(ctx context.Context, pods []Pod) (*usage.Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, sweepTimeout)
	defer cancel()
	began, nameOf := s.now(), s.host.diskNamer()
	node, err := s.readNode(ctx, nameOf)
	if err != nil {
		return nil, fmt.Errorf("cannot measure the machine: %w", err)
	}
	s.swept = began
	s.readPods(ctx, pods)
	snapshot := &usage.Snapshot{Node: node, Pods: make([]usage.Pod, 0, len(pods))}
	for _, pod := range pods {
		switch swept := s.pods[pod.UID]; {
		case swept.err == nil:
			snapshot.Pods = append(snapshot.Pods, swept.describe(pod, nameOf))
		case !errors.Is(swept.err, container.ErrNotRunning):
			snapshot.Unmeasured++
			glog.V(2).Infof("Cannot measure pod %s: %s", pod.FullName(), safetext.Line(swept.err.Error()))
		}
	}
	return snapshot, nil
}

func (s *sweeper) readNode(ctx context.Context, nameOf func(diskID) string) (usage.Node, error) {
	root := s.host.filesystems.start(s.host.path(s.rootDir))
	got, err := machineMeter{s.host}.read(ctx, Pod{})
	if err != nil {
		return usage.Node{}, err
	}
	at := s.now()
	node := usage.Node{Name: s.nodeName, Figures: got.export(at, got.since, nameOf)}
	s.nodeRate = s.nodeRate.next(node.CPU.Total, at, node.StartTime)
	node.CPU.NanoCores, node.CPU.Window = s.nodeRate.nanoCores, s.nodeRate.window
	node.Interfaces, node.MainInterface = exportInterfaces(got.interfaces)
	for _, fs := range got.filesystems {
		node.Filesystems = append(node.Filesystems, exportFilesystem(fs))
	}
	if root.succeeds() {
		node.RootFilesystem = new(exportFilesystem(root.filesystem(&mountinfo.Info{})))
	}
	return node, nil
}

// readPods also forgets the pods that are gone.
func (s *sweeper) readPods(ctx context.Context, pods []Pod) {
	before := s.pods
	s.pods = make(map[types.UID]*sweptPod, len(pods))
	var reads sync.WaitGroup
	slots := make(chan struct{}, podsAtOnce)
	for _, pod := range pods {
		swept := before[pod.UID]
		if s.pods[pod.UID] != nil {
			// A pod that is leaving shares its UID with one that has not started.
			continue
		} else if swept == nil {
			swept = &sweptPod{meter: newPodMeter(s.host)}
		}
		s.pods[pod.UID] = swept
		slots <- struct{}{}
		reads.Go(func() {
			swept.latest, swept.err = swept.meter.read(ctx, pod)
			swept.at = s.now()
			<-slots
		})
	}
	reads.Wait()
}

func (p *sweptPod) describe(pod Pod, nameOf func(diskID) string) usage.Pod {
	whole := usage.Pod{PodIdentity: pod.PodIdentity, Figures: p.latest.export(p.at, pod.Sandbox.CreatedAt, nameOf)}
	whole.Interfaces, whole.MainInterface = exportInterfaces(p.latest.interfaces)
	rates := make(map[container.ID]rate, len(p.meter.members))
	for _, process := range pod.processes() {
		each := p.meter.members[process.ID]
		// The kubelet's formats have room for one run of each name.
		if each == nil || each.err != nil || !each.isSandbox && slices.ContainsFunc(whole.Containers, func(c usage.Container) bool { return c.Name == process.Name }) {
			continue
		}
		part := usage.Container{ID: process.ID, Name: process.Name, Image: process.Image, Figures: each.latest.export(p.at, process.CreatedAt, nameOf)}
		now := p.rates[process.ID].next(part.CPU.Total, p.at, process.CreatedAt)
		rates[process.ID], part.CPU.NanoCores, part.CPU.Window = now, now.nanoCores, now.window
		whole.CPU.NanoCores, whole.CPU.Window = whole.CPU.NanoCores+now.nanoCores, max(whole.CPU.Window, now.window)
		if each.isSandbox {
			whole.Sandbox = &part
		} else {
			whole.Containers = append(whole.Containers, part)
		}
	}
	p.rates = rates
	return whole
}
