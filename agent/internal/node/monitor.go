// Package node follows the machine and its runtime: whether that answers, what it runs, and what it tells.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/agent/internal/events"
	"podagent/agent/internal/metrics/timing"
	"podagent/agent/internal/pod/status"
	"podagent/agent/internal/pod/worker"
	"podagent/agent/internal/reason"
	"podagent/internal/host/hostnet"
)

// stuckAfter is how long a relist may take before the agent calls itself unhealthy.
const stuckAfter = 10 * time.Second

// addressEvery is how often the machine's address is read, which costs a dump of all links.
const addressEvery = time.Minute

// Config is what a Monitor needs.
type Config struct {
	RootDir, Hostname, Version string
	// NodeIP, if set, replaces the address on the default route.
	NodeIP        string
	MaxPods       int
	SyncFrequency time.Duration
	Runtime       container.Runtime
	Cache         *container.Cache
	Events        events.Subject
	Timing        *timing.Recorder
	// Admit, if set, is called before each listing. Its error counts as an outage.
	Admit func(context.Context) error

	// Listed is given each full listing, and PodChanged each pod that may differ from the cache.
	Listed     func([]container.Pod)
	PodChanged func(types.UID)
	// Changed is called when the runtime comes or goes, when a stuck relist ends, and when the address changes.
	Changed func()
}

// Monitor knows whether the runtime answers, from the outcome of each relist.
type Monitor struct {
	config  Config
	started time.Time

	mu      sync.Mutex
	current status.Host
	version container.Version
	err     error
	// turned is when the runtime last came or went.
	turned time.Time
	// checking is when the relist under way began; zero between them.
	checking    time.Time
	addressRead time.Time
	// moved is set from a change of address to the end of that relist.
	moved bool
}

func NewMonitor(config Config) *Monitor {
	now := time.Now()
	return &Monitor{config: config, started: now, turned: now, current: status.Host{Name: config.Hostname}, err: worker.ErrNotListed}
}

// Host describes the machine. Its error says why the pods cannot be seen.
func (m *Monitor) Host() (status.Host, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.current, m.err
}

// Checked reports whether the first relist has ended, well or badly.
func (m *Monitor) Checked() bool {
	_, err := m.Host()
	return !errors.Is(err, worker.ErrNotListed)
}

// identify follows the machine's address, and learns which runtime has come
// back after an outage.
func (m *Monitor) identify(ctx context.Context) error {
	host, outage := m.Host()
	if outage != nil || host.IP == "" || time.Since(m.addressRead) >= addressEvery {
		ip := cmp.Or(m.config.NodeIP, hostnet.PrimaryIP())
		m.mu.Lock()
		m.current.IP, m.moved, m.addressRead = ip, m.moved || ip != host.IP, time.Now()
		m.mu.Unlock()
	}
	if outage == nil {
		return nil
	}
	version, err := m.config.Runtime.Version(ctx)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.version, m.current.RuntimeName = version, version.Name
	return nil
}

func (m *Monitor) beginCheck() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.checking = time.Now()
}

// endCheck reports whether the outcome is news.
func (m *Monitor) endCheck(err error) bool {
	m.mu.Lock()
	before, version, moved := m.err, m.version, m.moved
	// Whoever was told that the loop is stuck must hear that it no longer is.
	wasStuck := m.stuck()
	m.err, m.checking, m.moved = err, time.Time{}, false
	if (err == nil) != (before == nil) {
		m.turned = time.Now()
	}
	m.mu.Unlock()
	switch {
	case err == nil && before != nil:
		m.config.Events.Normalf(reason.RuntimeReady, "connected to %s %s (API %s)", version.Name, version.Version, version.APIVersion)
	case err != nil && (before == nil || before.Error() != err.Error()):
		m.config.Events.Warningf(reason.RuntimeUnavailable, "%v", err)
	default:
		return moved || wasStuck
	}
	return true
}

// HealthKnown reports whether the first relist has ended or should have, so that Health says something.
func (m *Monitor) HealthKnown() bool { return m.Checked() || time.Since(m.started) > stuckAfter }

// Health returns why the agent cannot do its work, or nil.
func (m *Monitor) Health() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stuck() {
		return fmt.Errorf("the sync loop has been stuck for %s: check the container runtime and the disk of the root directory", time.Since(m.checking).Round(time.Second))
	}
	return m.err
}

// stuck reports whether a runtime that last answered is late with the relist under way. It needs m.mu.
func (m *Monitor) stuck() bool {
	return m.err == nil && !m.checking.IsZero() && time.Since(m.checking) > stuckAfter
}
