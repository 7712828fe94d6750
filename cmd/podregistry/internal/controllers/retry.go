package controllers

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podagent/registry"
)

// keyedBackoff spaces out what keeps happening to an object, by a delay that doubles from first to most.
type keyedBackoff struct {
	first, most time.Duration
	waits       map[string]wait
}

type wait struct {
	length time.Duration
	until  time.Time
}

func newKeyedBackoff(first, most time.Duration) keyedBackoff {
	return keyedBackoff{first, most, map[string]wait{}}
}

func (b keyedBackoff) holds(key string, now time.Time) bool { return now.Before(b.waits[key].until) }

func (b keyedBackoff) extend(key string, now time.Time) {
	length := min(max(2*b.waits[key].length, b.first), b.most)
	b.waits[key] = wait{length, now.Add(length)}
}

// forget drops the objects that have been quiet for the longest delay.
func (b keyedBackoff) forget(now time.Time) {
	maps.DeleteFunc(b.waits, func(_ string, w wait) bool { return now.Sub(w.until) > b.most })
}

// refusalTTL is how long after a pod's last refusal all machines are tried again.
const refusalTTL = 30 * time.Second

// refusals holds where the registry would not put each pod, for reasons that a
// State does not show: a list that is full, or an entry written by hand.
type refusals map[types.UID]refusal

type refusal struct {
	machines map[string]string
	last     time.Time
}

type failedPlacement struct {
	registry.Placement
	err error
}

// update takes a state from after the failures. If a pod has changed in it, that was the conflict, and not the machine.
func (r refusals) update(failures []failedPlacement, pods map[string]registry.Pod, now time.Time) {
	maps.DeleteFunc(r, func(_ types.UID, old refusal) bool { return now.Sub(old.last) > refusalTTL })
	for _, failure := range failures {
		tried := failure.Pod.Object
		if pod, exists := pods[tried.Name]; !exists || pod.Object.ResourceVersion != tried.ResourceVersion {
			continue
		}
		machines := r[tried.UID].machines
		if machines == nil {
			machines = map[string]string{}
		}
		machines[failure.Machine] = failure.err.Error()
		r[tried.UID] = refusal{machines, now}
	}
}
