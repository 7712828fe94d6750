package agent_test

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podagent/agent"
	"podagent/agent/container"
	"podagent/agent/container/fake"
)

// The figures that the manual promises.
const (
	simRemovalDelay = 2 * time.Second
	simLongestDelay = 30 * time.Second
	simFirstBackoff = time.Second
	simStableRun    = time.Minute
)

// oracle judges what happens on the machine by what the user has declared and
// the manual says. It uses none of the agent's logic. From the agent's API it
// takes only which UID a pod was given, and which runs have been reported.
type oracle struct {
	*journal
	counts *tally
	// hostPorts returns those that lead to a sandbox.
	hostPorts func(fake.Instance) []int

	images   map[string]bool
	declared map[string]*simObject
	// waiting holds the changes that wait for the directory to get quiet, which it has been since activeAt.
	waiting  map[string]simWait
	activeAt time.Time
	// ripened is when the last of them took effect.
	ripened time.Time
	// left and blank hold when a file was first read without an object, and with no text.
	left, blank map[string]time.Time
	// versions holds what each object has been since the machine last converged.
	versions map[string][]simVersion
	// lives counts how often each object has become a new one.
	lives map[string]int
	pods  map[types.UID]*simPod
	runs  map[container.ID]*simRun
	// sandboxes holds every one that has started.
	sandboxes map[container.ID]fake.Instance
}

// simVersion is an object, nil while it is deleted, with the config of that time.
type simVersion struct {
	*simObject
	config string
	from   time.Time
}

// simWait is a new version, or nil for a removal.
type simWait struct {
	next  *simObject
	since time.Time
}

type simPod struct {
	name string
	life int
	// ranAt is when the agent first reported a run.
	ranAt time.Time
	// restartedAt holds the user's requests for a restart.
	restartedAt []time.Time
	last        map[string]*simRun
}

func newOracle(rig *simRig) *oracle {
	return &oracle{
		journal: rig.journal, counts: rig.counts, hostPorts: rig.hostPorts,
		images:   map[string]bool{"app:1": true, "app:2": true},
		declared: map[string]*simObject{}, left: map[string]time.Time{}, versions: map[string][]simVersion{}, lives: map[string]int{},
		pods: map[types.UID]*simPod{}, runs: map[container.ID]*simRun{}, sandboxes: map[container.ID]fake.Instance{},
	}
}

// simOwner returns the object that a pod belongs to.
func simOwner(pod string) string {
	owner, _, _ := strings.Cut(pod, "-")
	return owner
}

func simLabel(i fake.Instance) string {
	return fmt.Sprintf("%s/%s (uid %.4s, id %.4s)", i.Pod.Name, i.Name, i.Pod.UID, i.ID)
}

func (o *oracle) config() string {
	if config := o.declared[simConfig]; config != nil {
		return fmt.Sprintf("v%d", config.count)
	}
	return ""
}

// declare puts changes in force together. Nil deletes.
func (o *oracle) declare(changes map[string]*simObject) {
	o.expire()
	o.apply(changes, time.Now())
}

func (o *oracle) apply(changes map[string]*simObject, at time.Time) {
	for name, next := range changes {
		if old := o.declared[name]; old != nil && (next == nil || (name == simJob && !slices.Equal(old.containers, next.containers))) {
			o.lives[name]++
		}
		o.declared[name] = next
		delete(o.left, name)
	}
	for _, name := range simNames {
		next, known := simVersion{o.declared[name], o.config(), at}, o.versions[name]
		if len(known) == 0 || known[len(known)-1].simObject != next.simObject || known[len(known)-1].config != next.config {
			o.versions[name] = append(known, next)
		}
	}
}

// read takes in what the files say of their objects.
func (o *oracle) read(u *simUser) {
	o.expire()
	before, present, now := o.waiting, map[string]*simObject{}, time.Now()
	if o.waiting, o.activeAt = map[string]simWait{}, now; u.unreadable {
		return
	}
	blank := map[string]time.Time{}
	for file := range u.spoiled {
		if u.files[file] == "" {
			blank[file] = cmp.Or(o.blank[file], now)
		}
	}
	o.blank = blank
	// A file that loses a container waits whole.
	losing := map[string]time.Time{}
	for name, file := range u.home {
		if old, next := o.declared[name], u.written[name]; old != nil && next != nil && len(next.containers) < len(old.containers) {
			losing[file] = now
		}
	}
	for name, wait := range before {
		if file := u.home[name]; wait.next != nil && !losing[file].IsZero() {
			losing[file] = wait.since
		}
	}
	for name, file := range u.home {
		switch next := u.written[name]; {
		case file == "" || u.spoiled[file]:
		case next != nil && !losing[file].IsZero():
			o.waiting[name] = simWait{next, losing[file]}
		case next != nil:
			present[name] = next
		case o.declared[name] != nil:
			if o.left[name] = cmp.Or(o.left[name], now); o.mayBeInABrokenFile(u, name) {
				continue
			}
			if wait, waits := before[name]; waits && wait.next == nil {
				o.waiting[name] = wait
			} else {
				o.waiting[name] = simWait{since: now}
			}
		}
	}
	o.apply(present, now)
}

func (o *oracle) mayBeInABrokenFile(u *simUser, name string) bool {
	for file := range u.spoiled {
		text := u.files[file]
		if regexp.MustCompile(`[^\w-]`+name+`([^\w-]|$)`).MatchString(text) || (len(name) > 2 && strings.HasSuffix(text, "name: "+name[:len(name)-1])) ||
			o.blank[file].After(o.left[name].Add(-simLongestDelay)) {
			return true
		}
	}
	return false
}

func (o *oracle) due(wait simWait) time.Time {
	return slices.MinFunc([]time.Time{o.activeAt.Add(simRemovalDelay), wait.since.Add(simLongestDelay)}, time.Time.Compare)
}

// expire carries out the changes that have waited long enough.
func (o *oracle) expire() {
	ripe := map[time.Time]map[string]*simObject{}
	for name, wait := range o.waiting {
		if due := o.due(wait); !time.Now().Before(due) {
			if delete(o.waiting, name); ripe[due] == nil {
				ripe[due] = map[string]*simObject{}
			}
			ripe[due][name] = wait.next
		}
	}
	for _, due := range slices.SortedFunc(maps.Keys(ripe), time.Time.Compare) {
		o.apply(ripe[due], due)
		o.ripened = due
	}
}

func (o *oracle) removalDueNow() bool {
	o.expire()
	for _, versions := range o.versions {
		if last := versions[len(versions)-1]; last.simObject == nil && last.from.Equal(time.Now()) {
			return true
		}
	}
	return o.ripened.Equal(time.Now())
}

func (o *oracle) agentDied() {
	o.expire()
	clear(o.waiting)
	clear(o.left)
	clear(o.blank)
}

// restart reports whether there is such a pod.
func (o *oracle) restart(name string) bool {
	o.expire()
	for _, pod := range o.pods {
		if pod.name == name && !o.retired(pod) {
			pod.restartedAt = append(pod.restartedAt, time.Now())
		}
	}
	return o.declared[name] != nil
}

func (o *oracle) retired(pod *simPod) bool {
	owner := simOwner(pod.name)
	return o.declared[owner] == nil || pod.life != o.lives[owner]
}

func (o *oracle) pod(identity container.PodIdentity) *simPod {
	if o.pods[identity.UID] == nil {
		o.pods[identity.UID] = &simPod{name: identity.Name, life: o.lives[simOwner(identity.Name)], last: map[string]*simRun{}}
	}
	return o.pods[identity.UID]
}

// identify takes in what the agent reports while it is at rest.
func (o *oracle) identify(reported []*agent.Pod) {
	o.expire()
	for _, report := range reported {
		pod := o.pod(report.PodIdentity)
		for _, status := range slices.Concat(report.Object.Status.InitContainerStatuses, report.Object.Status.ContainerStatuses) {
			run := o.runs[container.ID(strings.TrimPrefix(status.ContainerID, "fake://"))]
			if run == nil {
				continue
			}
			if run.reported = true; pod.ranAt.IsZero() {
				pod.ranAt = time.Now()
			}
			// An end that is first reported after the run's deletion is a guess.
			run.exitReported = run.exitReported || (status.State.Running == nil && !run.live() && !run.removed)
		}
	}
}

// runnable reports whether a version has its images and its config.
func (o *oracle) runnable(v simVersion) bool {
	return !slices.ContainsFunc(v.containers, func(c simContainer) bool { return !o.images[c.image] || (c.readsConfig && v.config == "") })
}

// since returns the versions of a pod's owner that were declared at any time from then on.
func (o *oracle) since(pod *simPod, then time.Time) []simVersion {
	versions := o.versions[simOwner(pod.name)]
	for len(versions) > 1 && versions[1].from.Before(then) {
		versions = versions[1:]
	}
	return versions
}

// converged forgets the edits so far: they excuse nothing any more.
func (o *oracle) converged() {
	o.log("converged")
	for name, versions := range o.versions {
		o.versions[name] = versions[len(versions)-1:]
	}
	for _, pod := range o.pods {
		pod.restartedAt = nil
	}
}
