// Package agent makes a container runtime match the pods that its sources and
// posts declare. It knows neither which runtime it drives nor who asks.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"podagent/agent/container"
	"podagent/agent/internal/catalog"
	"podagent/agent/internal/claims"
	"podagent/agent/internal/events"
	"podagent/agent/internal/imagegc"
	"podagent/agent/internal/images"
	"podagent/agent/internal/plan"
	"podagent/agent/internal/poddir"
	"podagent/agent/internal/podspec"
	"podagent/agent/internal/ports"
	"podagent/agent/internal/services"
	"podagent/agent/internal/stats"
	"podagent/agent/internal/status"
	"podagent/agent/internal/timing"
	"podagent/agent/internal/view"
	"podagent/agent/internal/worker"
	"podagent/agent/source"
	"podagent/internal/backoff"
	"podagent/internal/statefile"
	"podagent/manifests"
)

// Defaults for the zero values of Config.
const (
	DefaultSyncFrequency = 10 * time.Second
	DefaultMaxBackoff    = 5 * time.Minute
)

// storeRetry is how soon a failed write of the catalog is tried again.
const storeRetry = 5 * time.Second

// Config holds an agent's settings. RootDir and Runtime are required.
type Config struct {
	// RootDir is absolute, free of symlinks, and used by no other agent.
	RootDir  string
	Hostname string
	// NodeIP, if set, is the machine's address, in place of that on its default route.
	NodeIP string
	// Version is the agent's, as the node shows it.
	Version string
	Runtime container.Runtime
	// LocalRuntime says that the runtime publishes ports on this machine.
	LocalRuntime bool
	// Sources holds at most one of each kind.
	Sources []source.Source

	AllowPrivileged bool
	// MaxPods bounds the declared pods; zero is no bound.
	MaxPods int
	// SyncFrequency is the time between full listings, which repair what events missed.
	SyncFrequency time.Duration
	MaxBackoff    time.Duration
	// RegistryQPS bounds the pulls begun in a second; zero is no bound.
	RegistryQPS   float64
	RegistryBurst int
	// MaxDeadContainers is how many exited instances of a container are kept,
	// beyond those younger than MinContainerAge.
	MaxDeadContainers int
	MinContainerAge   time.Duration
	// From ImageGCHigh percent of the disk, unused images that the agent pulled
	// are removed down to ImageGCLow. Zero or 100 removes none.
	ImageGCHigh, ImageGCLow int

	// DataPath replaces the kernel's in tests.
	DataPath services.DataPath
}

// Agent is safe for concurrent use. Its queries answer from memory.
type Agent struct {
	config           Config
	events           *events.Recorder
	cache            *container.Cache
	monitor          *monitor
	fleet            *fleet
	stats            *stats.Collector
	survey           *stats.Survey
	timing           *timing.Recorder
	claims           *claims.Store
	imageGC          *imagegc.Collector
	services         *services.Manager
	declaredServices atomic.Pointer[[]services.Service]

	// parsing takes posts in turn, since the largest needs much memory for a moment.
	parsing sync.Mutex

	// mu orders the changes to the catalog, and their way to the fleet.
	mu       sync.Mutex
	catalog  *catalog.Catalog
	observer *observer
	// due and review are when the catalog and the controllers need attention if nothing else happens.
	due, review time.Time
	dueMoved    signal
	// announced holds the manifests' problems that were recorded as events.
	announced map[manifests.Problem]bool
	versions  view.Versions
}

// New loads the stored state. The agent acts once it runs.
func New(config Config) (*Agent, error) {
	config.SyncFrequency = cmp.Or(config.SyncFrequency, DefaultSyncFrequency)
	config.MaxBackoff = cmp.Or(config.MaxBackoff, DefaultMaxBackoff)
	recorder := &timing.Recorder{}
	config.Runtime = recorder.Wrap(config.Runtime)
	a := &Agent{
		config:   config,
		timing:   recorder,
		events:   events.NewRecorder(config.Hostname),
		cache:    container.NewCache(config.Runtime),
		claims:   claims.NewStore(config.RootDir),
		dueMoved: newSignal(),
	}
	a.monitor = newMonitor(config, a.events.Node())
	var err error
	a.services, err = services.New(services.Config{
		RootDir: config.RootDir, Runtime: config.Runtime, Events: a.events, World: a.world, DataPath: config.DataPath,
		NamesChanged: func() { a.fleet.renamed.raise() },
		Changed:      func() { a.fleet.changed.raise() },
	})
	if err != nil {
		return nil, err
	}
	a.imageGC, err = imagegc.New(imagegc.Config{
		RootDir: config.RootDir, Runtime: config.Runtime, Events: a.events.Node(),
		High: config.ImageGCHigh, Low: config.ImageGCLow, Needed: a.neededImages,
	})
	if err != nil {
		return nil, err
	}
	a.fleet = newFleet(worker.Shared{
		Services:        a.services,
		Runtime:         config.Runtime,
		Cache:           a.cache,
		Images:          images.NewResolver(a.imageGC.Guarded(), config.RegistryQPS, config.RegistryBurst, config.MaxBackoff),
		Ports:           ports.NewChecker(config.Runtime, config.LocalRuntime),
		Claims:          a.claims,
		Events:          a.events,
		Timing:          a.timing,
		Queues:          worker.NewQueues(),
		Policy:          plan.Policy{MaxBackoff: config.MaxBackoff, MaxDead: config.MaxDeadContainers, MinAge: config.MinContainerAge},
		RootDir:         config.RootDir,
		AllowPrivileged: config.AllowPrivileged,
		Host:            a.monitor.host,
	})
	a.events.Notify(a.fleet.changed.raise)
	a.observer = &observer{fleet: a.fleet, preflights: map[catalog.Key]preflight{}}
	a.stats = stats.New(config.Runtime, a.statsPods)
	a.survey = a.stats.Survey(config.Hostname, config.RootDir)
	if err := a.load(); err != nil {
		return nil, err
	}
	a.reconcile()
	return a, nil
}

func (a *Agent) load() error {
	var problem, err error
	if a.catalog, problem, err = catalog.Open(a.config.RootDir, a.config.MaxPods, a.config.Sources); err != nil {
		return err
	}
	if problem != nil {
		a.events.Node().Warningf("StateUnreadable", "%v", problem)
	}
	dirs, err := poddir.List(a.config.RootDir)
	if err != nil {
		return fmt.Errorf("cannot read the stored pods: %w", err)
	}
	var records []podspec.Declaration
	for _, dir := range dirs {
		switch record, err := dir.Load(); {
		case err == nil:
			records = append(records, record.Declaration)
			a.fleet.shared.Ports.Hold(record.PodIdentity, record.Ports)
		case errors.Is(err, statefile.ErrNewer):
			return err
		case !errors.Is(err, fs.ErrNotExist):
			a.events.Node().Warningf("StateUnreadable", "%v", err)
		}
	}
	for _, pod := range a.catalog.Recover(records) {
		a.events.Pod(pod).Warningf("Recovered", "the pod was missing from the store, and goes on as it last ran")
	}
	return nil
}

// Run works until ctx ends, and leaves every container as it is.
func (a *Agent) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	a.mu.Lock()
	a.observer.ctx, a.observer.tasks = ctx, &tasks
	a.mu.Unlock()
	tasks.Go(func() { a.services.Run(ctx) })
	tasks.Go(func() { a.fleet.run(ctx) })
	tasks.Go(func() { a.stats.Run(ctx) })
	tasks.Go(func() { a.imageGC.Run(ctx) })
	tasks.Go(func() { a.emptyTrash(ctx) })
	tasks.Go(func() { a.keepCatalog(ctx) })
	tasks.Go(func() {
		if err := a.claims.PurgeDetached(); err != nil {
			a.events.Node().Warningf("FilesLeft", "%v", err)
		}
	})
	relist := newSignal()
	tasks.Go(func() { a.followEvents(ctx, relist) })
	for _, s := range a.config.Sources {
		tasks.Go(func() {
			s.Run(ctx, func(snapshot source.Snapshot) {
				a.mu.Lock()
				defer a.mu.Unlock()
				a.catalog.Observe(s.Kind(), snapshot, time.Now())
				a.reconcile()
			})
		})
	}
	a.followRuntime(ctx, relist)
	a.mu.Lock()
	a.observer.ctx = nil
	a.mu.Unlock()
	tasks.Wait()
}

// keepCatalog shows the controllers each change of a pod, and reconciles when a
// pod has been torn down or something that waited is due.
func (a *Agent) keepCatalog(ctx context.Context) {
	for {
		a.mu.Lock()
		due := backoff.Earliest(a.due, a.review)
		a.mu.Unlock()
		select {
		case <-ctx.Done():
			return
		case <-a.dueMoved:
			continue
		case <-a.fleet.reported:
			a.mu.Lock()
			if a.steer() {
				a.reconcile()
			}
			a.mu.Unlock()
			continue
		case <-backoff.Alarm(due):
		case <-a.fleet.departures:
		}
		a.mu.Lock()
		a.reconcile()
		a.mu.Unlock()
	}
}

// reconcile settles the catalog and hands it to the workers. It needs a.mu.
func (a *Agent) reconcile() {
	due := a.catalog.Reconcile(time.Now())
	a.steer()
	declaredServices := a.settleServices()
	finished := a.fleet.finished()
	a.observer.unsaved = status.Trouble{}
	if err := a.catalog.Flush(finished); err != nil {
		a.observer.unsaved = status.Trouble{Reason: "StateUnsaved", Message: "the agent cannot store its state: see its events", Failing: true}
		a.events.Node().Warningf("StateUnsaved", "%v", err)
		due, finished = backoff.Earliest(due, time.Now().Add(storeRetry)), nil
	}
	// Services come first, so that a pod declared with one gets its variables.
	a.declaredServices.Store(&declaredServices)
	if news := a.catalog.TakeNews(); news.Whole {
		a.fleet.assign(news.Declared, news.Removed, finished)
		a.announceProblems(news.Reports)
	} else {
		a.fleet.edit(news.Declared)
	}
	if a.due != due {
		a.due = due
		a.dueMoved.raise()
	}
}

// announceProblems records each problem of a manifest once while it lasts.
func (a *Agent) announceProblems(reports []catalog.Report) {
	current := map[manifests.Problem]bool{}
	announce := func(reason string, problems []manifests.Problem) {
		for _, problem := range problems {
			if !a.announced[problem] && !current[problem] {
				a.events.Node().Warningf(reason, "%s", problem)
			}
			current[problem] = true
		}
	}
	for _, report := range reports {
		if report.Echo && report.Source == source.KindEtcd {
			// An outage is one problem, however many entries the list has.
			continue
		}
		// Whoever posts is told in the reply.
		if report.Source != source.KindAPI || len(report.Errors) > 0 {
			announce("ManifestError", report.Errors)
			announce("ManifestWarning", report.Warnings)
		}
	}
	a.announced = current
}

// adopt takes in a full listing.
func (a *Agent) adopt(listing []container.Pod) {
	a.mu.Lock()
	defer a.mu.Unlock()
	adopted, changed := a.catalog.Adopt(listing)
	for _, pod := range adopted {
		a.events.Pod(pod).Warningf("Adopted", "the pod was found running with no stored state")
	}
	if changed {
		a.reconcile()
	}
}
