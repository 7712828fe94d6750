package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"podagent/agent/container"
	"podagent/agent/internal/events"
	"podagent/agent/internal/status"
	"podagent/agent/internal/worker"
	"podagent/internal/hostnet"
)

// stuckAfter is how long a relist may take before the agent calls itself unhealthy.
const stuckAfter = 10 * time.Second

// addressEvery is how often the machine's address is read, which costs a dump of all links.
const addressEvery = time.Minute

// monitor knows whether the runtime answers, from the outcome of each relist.
type monitor struct {
	runtime container.Runtime
	events  events.Subject
	started time.Time
	nodeIP  string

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

func newMonitor(config Config, subject events.Subject) *monitor {
	now := time.Now()
	return &monitor{runtime: config.Runtime, events: subject, started: now, nodeIP: config.NodeIP, turned: now, current: status.Host{Name: config.Hostname}, err: worker.ErrNotListed}
}

func (m *monitor) host() (status.Host, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.current, m.err
}

// checked reports whether the first relist has ended, well or badly.
func (m *monitor) checked() bool {
	_, err := m.host()
	return !errors.Is(err, worker.ErrNotListed)
}

// identify follows the machine's address, and learns which runtime has come
// back after an outage.
func (m *monitor) identify(ctx context.Context) error {
	host, outage := m.host()
	if outage != nil || host.IP == "" || time.Since(m.addressRead) >= addressEvery {
		ip := cmp.Or(m.nodeIP, hostnet.PrimaryIP())
		m.mu.Lock()
		m.current.IP, m.moved, m.addressRead = ip, m.moved || ip != host.IP, time.Now()
		m.mu.Unlock()
	}
	if outage == nil {
		return nil
	}
	version, err := m.runtime.Version(ctx)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.version, m.current.RuntimeName = version, version.Name
	return nil
}

func (m *monitor) beginCheck() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.checking = time.Now()
}

// endCheck reports whether the outcome is news.
func (m *monitor) endCheck(err error) bool {
	m.mu.Lock()
	before, version, moved := m.err, m.version, m.moved
	m.err, m.checking, m.moved = err, time.Time{}, false
	if (err == nil) != (before == nil) {
		m.turned = time.Now()
	}
	m.mu.Unlock()
	switch {
	case err == nil && before != nil:
		m.events.Normalf("RuntimeReady", "connected to %s %s (API %s)", version.Name, version.Version, version.APIVersion)
	case err != nil && (before == nil || before.Error() != err.Error()):
		m.events.Warningf("RuntimeUnavailable", "%v", err)
	default:
		return moved
	}
	return true
}

func (m *monitor) health() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if waited := time.Since(m.checking); m.err == nil && !m.checking.IsZero() && waited > stuckAfter {
		return fmt.Errorf("the sync loop has been stuck for %s: check the container runtime and the disk of the root directory", waited.Round(time.Second))
	}
	return m.err
}
