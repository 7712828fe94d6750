// Package system runs the agent's own pod, which has the network's program. A worker keeps it like
// any other, but it is in no store: it is not listed, and counts against no limit.
package system

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/agent/internal/events"
	"podagent/agent/internal/metrics/timing"
	"podagent/agent/internal/network/netd"
	"podagent/agent/internal/network/ports"
	"podagent/agent/internal/pod/plan"
	"podagent/agent/internal/pod/poddir"
	"podagent/agent/internal/pod/podspec"
	"podagent/agent/internal/pod/status"
	"podagent/agent/internal/pod/worker"
	"podagent/agent/internal/wakeup"
	"podagent/internal/common/backoff"
	"podagent/internal/runtimes/capabilities"
)

// longestBackoff is short, since every pod depends on this one.
const longestBackoff = 5 * time.Second

// wish is what the network has asked for.
type wish int

const (
	// unsaid leaves what runs alone.
	unsaid wish = iota
	wanted
	unwanted
)

// Daemon implements network.Daemon. Each build of the agent has a pod of its own, and
// those of other builds are removed once that runs, so an upgrade drops no query.
type Daemon struct {
	shared  worker.Shared
	ceder   capabilities.NetworkCeder
	changed func()
	wake    wakeup.Signal

	mu     sync.Mutex
	wish   wish
	config netd.Config
	// own is the pod that goes with that config and this build.
	own container.PodIdentity
	// current is this build's worker while it is wanted, and is among workers.
	current *worker.Worker
	workers map[types.UID]*worker.Worker
	// found has the pods that the runtime last listed, until their removal ends.
	found      map[types.UID]container.Pod
	installing backoff.Retry
}

// New returns the daemon of an agent whose workers have that in common. It calls changed when State may differ.
func New(common worker.Shared, ceder capabilities.NetworkCeder, changed func()) *Daemon {
	d := &Daemon{ceder: ceder, changed: changed, wake: wakeup.New(), workers: map[types.UID]*worker.Worker{}}
	host, _ := common.Host()
	nothing := func() {}
	d.shared = worker.Shared{
		Runtime: common.Runtime, Cache: common.Cache, Images: common.Images, Claims: common.Claims, Host: common.Host, LocalRuntime: true,
		RootDir: Dir(common.RootDir), Network: onHost{}, Ports: ports.NewChecker(common.Runtime, false), Policy: plan.Policy{MaxBackoff: longestBackoff, MaxDead: 1},
		Events: events.NewRecorder(host.Name, nothing), Timing: &timing.Recorder{}, Queues: worker.NewQueues(),
		Reports: func() []*status.Report { return nil }, Pinned: nothing, PortsFreed: nothing,
		Reported: func(_, _ *status.Report) { d.wake.Raise() },
	}
	// Without one, no port is known to be held.
	d.config, _ = netd.Load(d.configPath())
	return d
}

func (d *Daemon) configPath() string { return filepath.Join(d.shared.RootDir, configDir, configName) }

// Configure implements network.Daemon.
func (d *Daemon) Configure(config netd.Config) error {
	err := os.MkdirAll(filepath.Dir(d.configPath()), 0o700)
	err = cmp.Or(err, netd.Save(d.configPath(), config))
	d.change(func() {
		if err == nil {
			d.config = config
		}
		// On a full disk, the names that were last stored are better than none.
		if d.config.Listen == config.Listen {
			d.wish, d.own = wanted, d.identity(config.Listen)
		}
	})
	return err
}

// Remove implements network.Daemon.
func (d *Daemon) Remove() {
	d.change(func() {
		d.wish, d.current = unwanted, nil
		for _, w := range d.workers {
			w.Remove(new(grace))
		}
	})
}

func (d *Daemon) change(apply func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	apply()
	d.wake.Raise()
}

// Configured implements network.Daemon.
func (d *Daemon) Configured() netd.Config {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.config
}

// Sync implements network.Daemon.
func (d *Daemon) Sync(ctx context.Context) error { return netd.Sync(ctx, d.Configured().Listen) }

// State implements network.Daemon.
func (d *Daemon) State() (instance string, failure error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	failure = d.installing.Err
	if d.current != nil {
		report := d.current.Report()
		if at := slices.IndexFunc(report.Observed.Runs, plan.Run.Running); at >= 0 {
			return string(report.Observed.Runs[at].ID), nil
		}
		if report.Problem.Failing && !report.Unknown() {
			failure = errors.New(report.Problem.Message)
		}
	}
	for uid, pod := range d.found {
		for _, one := range pod.Containers {
			if one.State == container.StateRunning && d.wish == wanted && (d.workers[uid] == nil || uid == d.own.UID && d.current != nil && d.current.Report().Unknown()) {
				return string(one.ID), nil
			}
		}
	}
	return "", failure
}

// Take takes the system's pods out of a full listing of the runtime.
func (d *Daemon) Take(listing []container.Pod) (rest []container.Pod) {
	found := map[types.UID]container.Pod{}
	for _, pod := range listing {
		if Owns(pod.PodIdentity) {
			found[pod.UID] = pod
		} else {
			rest = append(rest, pod)
		}
	}
	d.change(func() { d.found = found })
	return rest
}

// Wake makes a pod's worker look at it again.
func (d *Daemon) Wake(pod types.UID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if w := d.workers[pod]; w != nil {
		w.Wake()
	}
}

// WakeAll is Wake for every pod.
func (d *Daemon) WakeAll() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, w := range d.workers {
		w.Wake()
	}
}

// Run works until ctx ends, and leaves the pod running.
func (d *Daemon) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	for instance, failure := "", error(nil); ; {
		due := d.start(ctx, &tasks)
		d.retire(ctx, &tasks)
		if now, why := d.State(); now != instance || why != nil || failure != nil {
			instance, failure = now, why
			d.changed()
		}
		select {
		case <-ctx.Done():
			return
		case <-d.wake:
		case <-backoff.Alarm(due):
		}
	}
}

// start gives the pod that is wanted its worker, and ends one that no longer is. It returns when to try again.
func (d *Daemon) start(ctx context.Context, tasks *sync.WaitGroup) (due time.Time) {
	d.mu.Lock()
	if d.current != nil && d.current.Report().UID != d.own.UID {
		d.current.Remove(new(relievedGrace))
		d.current = nil
	}
	needed, own, retry := d.wish == wanted && d.workers[d.own.UID] == nil, d.own, d.installing
	d.mu.Unlock()
	if !needed {
		return time.Time{}
	}
	if !retry.IsDue() {
		return retry.At
	}
	declared, err := d.install(ctx, own)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.installing.Note(err, longestBackoff); err == nil && d.wish == wanted {
		d.current = worker.New(&d.shared, declared)
		d.run(ctx, tasks, d.current)
	}
	return d.installing.At
}

// run needs d.mu.
func (d *Daemon) run(ctx context.Context, tasks *sync.WaitGroup, w *worker.Worker) {
	uid := w.Report().UID
	d.workers[uid] = w
	tasks.Go(func() {
		w.Run(ctx)
		d.change(func() {
			delete(d.workers, uid)
			delete(d.found, uid)
		})
	})
}

// retire removes every pod if none is wanted, and the others once this build's has lasted.
func (d *Daemon) retire(ctx context.Context, tasks *sync.WaitGroup) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if ctx.Err() != nil || d.wish != unwanted && (d.current == nil || !d.current.Report().Ready || !d.current.Report().Steady) {
		return
	}
	// After a reset, or with another engine, only their files are there.
	dirs, _ := poddir.List(d.shared.RootDir)
	for _, dir := range dirs {
		if uid := types.UID(filepath.Base(string(dir))); d.found[uid].UID == "" && d.workers[uid] == nil {
			_ = dir.Remove()
		}
	}
	for uid, pod := range d.found {
		if d.workers[uid] == nil {
			w := worker.New(&d.shared, podspec.Declaration{PodIdentity: pod.PodIdentity})
			if d.wish == wanted {
				w.Remove(new(relievedGrace))
			} else {
				w.Remove(new(grace))
			}
			d.run(ctx, tasks, w)
		}
	}
}
