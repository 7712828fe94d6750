package agent_test

import (
	"fmt"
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
	simFirstBackoff = time.Second
	simStableRun    = time.Minute
)

// oracle judges what happens on the machine by what the user has declared and
// the manual says. It uses none of the agent's logic. From the agent's API it
// takes only which UID a pod was given, and which runs have been reported.
type oracle struct {
	began     time.Time
	counts    *tally
	history   []string
	violation string

	images   map[string]bool
	declared map[string]*simObject
	// leaving holds when a file was first read without the object.
	leaving map[string]time.Time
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

type simPod struct {
	name string
	life int
	// ranAt is when the agent first reported a run.
	ranAt time.Time
	// restartedAt holds the user's requests for a restart.
	restartedAt []time.Time
	last        map[string]*simRun
}

func newOracle(counts *tally) *oracle {
	return &oracle{
		began: time.Now(), counts: counts, images: map[string]bool{"app:1": true, "app:2": true},
		declared: map[string]*simObject{}, leaving: map[string]time.Time{}, versions: map[string][]simVersion{}, lives: map[string]int{},
		pods: map[types.UID]*simPod{}, runs: map[container.ID]*simRun{}, sandboxes: map[container.ID]fake.Instance{},
	}
}

func (o *oracle) log(format string, args ...any) {
	if o.violation == "" {
		o.history = append(o.history, fmt.Sprintf("%8.3f ", time.Since(o.began).Seconds())+fmt.Sprintf(format, args...))
	}
}

func (o *oracle) fail(check, format string, args ...any) {
	if o.violation == "" {
		o.violation = check + ": " + fmt.Sprintf(format, args...)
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
	}
	for _, name := range simNames {
		next, known := simVersion{o.declared[name], o.config(), at}, o.versions[name]
		if len(known) == 0 || known[len(known)-1].simObject != next.simObject || known[len(known)-1].config != next.config {
			o.versions[name] = append(known, next)
		}
	}
}

// read takes in what the usable files say of their objects.
func (o *oracle) read(legible map[string]*simObject) {
	o.expire()
	leaving, present := map[string]time.Time{}, map[string]*simObject{}
	for name, object := range legible {
		switch since, waiting := o.leaving[name]; {
		case object != nil:
			present[name] = object
		case waiting:
			leaving[name] = since
		case o.declared[name] != nil:
			leaving[name] = time.Now()
		}
	}
	o.leaving = leaving
	o.apply(present, time.Now())
}

// expire carries out the removals that have waited long enough.
func (o *oracle) expire() {
	for name, since := range o.leaving {
		if due := since.Add(simRemovalDelay); !time.Now().Before(due) {
			delete(o.leaving, name)
			o.apply(map[string]*simObject{name: nil}, due)
		}
	}
}

func (o *oracle) removalDueNow() bool {
	for _, versions := range o.versions {
		if last := versions[len(versions)-1]; last.simObject == nil && last.from.Equal(time.Now()) {
			return true
		}
	}
	for _, since := range o.leaving {
		if time.Since(since) == simRemovalDelay {
			return true
		}
	}
	return false
}

func (o *oracle) agentDied() {
	o.expire()
	clear(o.leaving)
	o.log("the agent dies")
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
