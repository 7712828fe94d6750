package catalog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"podagent/agent/internal/podspec"
	"podagent/agent/internal/status"
	"podagent/agent/internal/workloads"
	"podagent/internal/backoff"
	"podagent/manifests"
)

// pin is what a controller has decided for a pod, in place of what is declared now.
type pin struct {
	// Pod is set for a bare pod, which keeps its declaration beside it.
	Pod *corev1.Pod `json:"pod,omitempty"`
	// Digests names the objects of config, which the store holds once for all pods.
	Digests []string      `json:"config,omitempty"`
	Images  *podspec.Pins `json:"images,omitempty"`

	config *podspec.Snapshot
}

// Observer tells the controllers what the pods are doing.
type Observer interface {
	// Replica fills in what is known of a pod's status.
	Replica(pod podspec.Declaration, leaving bool) workloads.Replica
	// Preflight says what a template lacks, as far as it has been checked.
	Preflight(owner Key, template Template) status.Trouble
}

// Template is what a workload would start now. It compares equal until that changes.
type Template struct {
	Spec   *corev1.PodTemplateSpec
	Config *podspec.Snapshot
}

// Steering is the result of one step of every controller.
type Steering struct {
	// Changed is set when the declared pods or a controller's state changed, and
	// Reworded when only a status did.
	Changed, Reworded bool
	Review            time.Time
	Preflights        map[Key]Template
	Events            map[Key][]workloads.Event
}

// Workload is the state of an object that has a controller.
type Workload struct {
	Key
	workloads.Status
	Pods []Key
}

func (e *entry) controlled() bool {
	return e.Template() != nil || (e.Pod != nil && !e.owned() && e.RollbackAfter() > 0)
}

// Steer lets every controller take one step.
func (c *Catalog) Steer(observer Observer, now time.Time) Steering {
	steering := Steering{Preflights: map[Key]Template{}, Events: map[Key][]workloads.Event{}}
	owned := map[Key][]podspec.Declaration{}
	var owners []Key
	for _, key := range slices.Collect(maps.Keys(c.managed)) {
		switch e := c.get(key); {
		case e.owned():
			owned[e.Owner] = append(owned[e.Owner], e.declaration())
		case e.controlled():
			owners = append(owners, key)
			if e.unguarded != nil {
				e.setPin(workloads.Pod{Config: c.snapshots[key]}, e.unguarded)
				e.unguarded = nil
				c.set(e)
			}
		case e.Pin != nil:
			e.Pin, e.State = nil, workloads.State{}
			c.set(e)
			steering.Changed = true
		}
	}
	slices.SortFunc(owners, compareKeys)
	statuses := make(map[Key]workloads.Status, len(owners))
	for _, key := range owners {
		in := c.input(c.get(key), owned[key], observer, now)
		template := Template{in.Object.Template(), in.Config}
		in.Preflight = observer.Preflight(key, template)
		out := workloads.Step(in)
		if out.Preflight && template.Spec != nil {
			steering.Preflights[key] = template
		}
		changed := c.carryOut(key, owned[key], &out)
		statuses[key], steering.Events[key] = out.Status, out.Events
		steering.Changed, steering.Review = steering.Changed || changed, backoff.Earliest(steering.Review, out.Review)
	}
	steering.Reworded = c.reword(statuses)
	return steering
}

// reword takes in the controllers' statuses, and reports whether the words of any have changed.
func (c *Catalog) reword(statuses map[Key]workloads.Status) (reworded bool) {
	for _, either := range []map[Key]workloads.Status{c.statuses, statuses} {
		for key := range either {
			before, had := c.statuses[key]
			now, has := statuses[key]
			if had == has && before.Phase == now.Phase && before.Reason == now.Reason && before.Message == now.Message && before.Failing == now.Failing {
				continue
			}
			if reworded = true; c.at(key) != nil {
				c.edited[key] = true
			}
		}
	}
	c.statuses = statuses
	return reworded
}

func (c *Catalog) input(e entry, pods []podspec.Declaration, observer Observer, now time.Time) workloads.Input {
	in := workloads.Input{Object: e.Object, Config: c.liveConfig(e), State: e.State, Now: now.Round(0)}
	if e.Pod != nil {
		pods = []podspec.Declaration{e.declaration()}
		if e.Pin == nil {
			pods[0].Config = in.Config
		}
	}
	for _, pod := range pods {
		in.Pods = append(in.Pods, observer.Replica(pod, false))
	}
	for _, gone := range c.removed {
		if gone.Owner == e.key() {
			replica := observer.Replica(gone, true)
			if e.State == (workloads.State{}) {
				// It is an earlier owner's of this name, whose results must not count.
				replica.Phase = ""
			}
			in.Pods = append(in.Pods, replica)
		}
	}
	slices.SortStableFunc(in.Pods, func(a, b workloads.Replica) int {
		return compareKeys(PodKey("", a.Object.Name), PodKey("", b.Object.Name))
	})
	return in
}

// carryOut reports whether a controller's decision changed anything.
func (c *Catalog) carryOut(key Key, existing []podspec.Declaration, out *workloads.Output) (changed bool) {
	owner := c.get(key)
	// A state may hold whole ConfigMaps, and most steps hand it back untouched.
	if owner.State != out.State {
		before, _ := json.Marshal(owner.State)
		after, _ := json.Marshal(out.State)
		owner.State, changed = out.State, !bytes.Equal(before, after)
	}
	if owner.Pod != nil && len(out.Pods) == 1 {
		changed = owner.setPin(out.Pods[0], out.Pods[0].Object) || changed
	}
	if changed {
		c.set(owner)
	} else {
		c.note(owner)
	}
	if owner.Pod != nil {
		return changed
	}

	kept := make(map[string]bool, len(out.Pods))
	for _, wanted := range out.Pods {
		kept[wanted.Object.Name] = true
	}
	for _, pod := range existing {
		if !kept[pod.Name] {
			c.remove(KeyOf(pod.PodIdentity))
			changed = true
		}
	}
	for _, wanted := range out.Pods {
		podKey := PodKey(key.Namespace, wanted.Object.Name)
		if holder, held := c.lookup(podKey); held && holder.Owner != key && !c.unheld(holder) {
			out.Status.Phase, out.Status.Reason, out.Status.Failing = workloads.Progressing, "NameTaken", true
			out.Status.Message = fmt.Sprintf("pod %s is declared by %s: rename one of them", podKey, holder.holderName())
			continue
		}
		changed = c.putOwned(owner, wanted) || changed
	}
	return changed
}

// putOwned declares a pod on behalf of owner, and reports whether that changed it.
func (s *state) putOwned(owner entry, wanted workloads.Pod) bool {
	object := manifests.Object{Pod: wanted.Object}
	e, changed := s.get(object.Key()), false
	if e.Owner != owner.key() || e.Source != owner.Source || e.Origin != owner.Origin || !samePod(e.Pod, wanted.Object) {
		s.put(owner.Source, owner.Origin, object, nil)
		e, changed = s.get(object.Key()), true
		e.Owner = owner.key()
	}
	if changed = e.setPin(wanted, nil) || changed; changed {
		s.set(e)
	}
	return changed
}

func samePod(a, b *corev1.Pod) bool { return a == b || equality.Semantic.DeepEqual(a, b) }

// setPin keeps the addresses of what is unchanged, since workers compare by them.
func (e *entry) setPin(wanted workloads.Pod, pod *corev1.Pod) (changed bool) {
	var images podspec.Pins
	if e.Pin != nil && e.Pin.Images != nil {
		images = *e.Pin.Images
	}
	if e.Pin != nil && samePod(e.Pin.Pod, pod) && e.Pin.config.Equal(wanted.Config) && maps.Equal(images, wanted.Images) {
		return false
	}
	e.Pin = &pin{Pod: pod, Digests: wanted.Config.Digests(), config: wanted.Config}
	if len(wanted.Images) > 0 {
		e.Pin.Images = new(podspec.Pins(wanted.Images))
	}
	return true
}

// Workloads returns every object that has a controller, sorted.
func (c *Catalog) Workloads() []Workload {
	pods := map[Key][]Key{}
	for key, e := range c.all() {
		if e.owned() {
			pods[e.Owner] = append(pods[e.Owner], key)
		} else if e.Pin != nil {
			pods[key] = []Key{key}
		}
	}
	var all []Workload
	for _, key := range slices.SortedFunc(maps.Keys(c.statuses), compareKeys) {
		slices.SortFunc(pods[key], compareKeys)
		all = append(all, Workload{Key: key, Status: c.statuses[key], Pods: pods[key]})
	}
	return all
}

// WorkloadStatus returns the status of an object that has a controller.
func (c *Catalog) WorkloadStatus(key Key) (workloads.Status, bool) {
	found, controlled := c.statuses[key]
	return found, controlled
}
