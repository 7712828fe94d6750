package services

import (
	"context"
	"errors"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"podagent/agent/container"
	"podagent/agent/internal/events"
	"podagent/internal/common/backoff"
)

const awaitLimit = 10 * time.Second

// Config is what a Manager needs. Only DataPath may be left out.
type Config struct {
	RootDir string
	Runtime container.Runtime
	Events  *events.Recorder
	// World answers from memory. What it returns must not change afterwards.
	World func() World
	// NamesChanged is called when Hosts or Env differ, and Changed when
	// Statuses do. Neither may block.
	NamesChanged, Changed func()
	// DataPath is the kernel's if nil.
	DataPath DataPath
}

// Manager keeps gateways, names and variables in step with the World.
type Manager struct {
	config Config
	path   string
	poked  chan struct{}
	// asked counts the calls that wait for a fresh World.
	asked atomic.Uint64
	view  atomic.Pointer[view]

	// The rest belongs to Run.
	book    addressBook
	entries map[key]*entry
	known   bool
	lookup  task
	saving  failure
	// subnetChecked is set while the runtime's word on the subnet stands.
	subnetChecked bool
	tasks         sync.WaitGroup
	finished      chan func()
}

// view is what Run last made of the World. It never changes.
type view struct {
	// asked is how many calls it answers.
	asked    uint64
	replaced chan struct{}

	known    bool
	served   map[key]revision
	records  []record
	statuses []Status
	pods     []Backend
	gateways []gatewayView
	// lookingUp is set while addresses wait for the runtime, and lookupErr if
	// some Service has none because the runtime failed.
	lookingUp bool
	lookupErr error
}

// New loads the stored addresses.
func New(config Config) (*Manager, error) {
	if config.DataPath == nil {
		config.DataPath = kernel{}
	}
	m := &Manager{
		config:   config,
		path:     filepath.Join(config.RootDir, stateFile),
		poked:    make(chan struct{}, 1),
		entries:  map[key]*entry{},
		finished: make(chan func()),
	}
	var err error
	if m.book, err = loadAddressBook(m.path, config.Events.Node()); err != nil {
		return nil, err
	}
	m.view.Store(m.newView(0, nil))
	return m, nil
}

// Run works until ctx ends, and leaves the gateways as they are.
func (m *Manager) Run(ctx context.Context) {
	defer m.tasks.Wait()
	for {
		asked := m.asked.Load()
		world := m.config.World()
		retryAt := m.reconcile(ctx, world)
		m.publish(m.newView(asked, world.Pods))
		select {
		case <-ctx.Done():
			return
		case <-m.poked:
		case <-backoff.Alarm(retryAt):
		case takeIn := <-m.finished:
			takeIn()
		}
	}
}

// Wake says that the World may have changed. It never blocks.
func (m *Manager) Wake() {
	select {
	case m.poked <- struct{}{}:
	default:
	}
}

// Await returns once Hosts and Env cover every Service declared before the call.
func (m *Manager) Await(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, awaitLimit, errors.New("cannot give the Services their addresses in time"))
	defer cancel()
	view, err := m.awaitView(ctx, func(v *view) bool { return !v.lookingUp })
	if err != nil {
		return err
	}
	return view.lookupErr
}

// awaitView returns the first acceptable view of a World read after the call.
func (m *Manager) awaitView(ctx context.Context, acceptable func(*view) bool) (*view, error) {
	ticket := m.asked.Add(1)
	m.Wake()
	for {
		view := m.view.Load()
		if view.asked >= ticket && acceptable(view) {
			return view, nil
		}
		select {
		case <-view.replaced:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (m *Manager) newView(asked uint64, pods []Backend) *view {
	v := &view{asked: asked, replaced: make(chan struct{}), known: m.known, served: m.book.Served, pods: pods}
	for k, address := range m.book.Addresses {
		if m.entries[k] == nil {
			namespace, name := k.split()
			v.records = append(v.records, record{namespace, name, address})
		}
	}
	for _, e := range m.sortedEntries() {
		v.records = append(v.records, e.records()...)
		v.statuses = append(v.statuses, m.status(e))
		if !hasGateway(e.Object) {
			continue
		}
		v.gateways = append(v.gateways, e.gatewayView())
		v.lookingUp = m.lookup.running
		if !e.wanted.ClusterIP.IsValid() {
			v.lookupErr = m.lookup.failure.err
		}
	}
	slices.SortFunc(v.records, record.compare)
	v.records = slices.Compact(v.records)
	return v
}

func (m *Manager) publish(next *view) {
	last := m.view.Swap(next)
	close(last.replaced)
	changed := !reflect.DeepEqual(last.statuses, next.statuses)
	if last.known != next.known || !slices.Equal(last.records, next.records) || changed && !sameVariables(last.statuses, next.statuses) {
		m.config.NamesChanged()
	}
	if changed {
		m.config.Changed()
	}
}
