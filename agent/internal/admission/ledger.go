package admission

import (
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podagent/agent/internal/pod/podspec"
	"podagent/agent/internal/store"
	"podagent/internal/kinds"
	"podagent/manifests"
)

// resource is something of which the declared objects may only take so much.
type resource int

const (
	pods resource = iota
	containers
	services
	servicePorts
	listedEndpoints
	policyPairs
	// podBytes and expandedBytes count a template once for each replica, and configBytes a
	// ConfigMap or Secret once for each pod that reads it, which keeps a copy.
	podBytes
	expandedBytes
	objectBytes
	configBytes
	resources
)

type amounts [resources]int

const (
	// leastScale keeps a small -max_pods from shrinking the other limits.
	leastScale = 250
	// entryBytes is about what an entry adds to its object.
	entryBytes = 512
)

// limits says how much of each resource there is for each pod that may be declared.
var limits = [resources]struct {
	perPod int
	what   string
}{
	pods:            {1, "pods"},
	containers:      {10, "containers"},
	services:        {2, "Services"},
	servicePorts:    {10, "ports of Services"},
	listedEndpoints: {10, "pairs of an address and a port in Endpoints and EndpointSlices"},
	policyPairs:     {20, "pairs of a peer and a port in NetworkPolicies"},
	podBytes:        {64 << 10, "of pods, with a template counted for each replica"},
	expandedBytes:   {256 << 10, "of variables and arguments, with each $(NAME) expanded for each replica"},
	objectBytes:     {256 << 10, "of stored objects"},
	configBytes:     {2 << 20, "of ConfigMaps and Secrets, counted for each pod that reads them"},
}

// demand is what one object takes.
type demand struct {
	amounts
	// reads is the config that each of its pods refers to.
	reads []Key
	// flaw says why it is out of bounds on any machine, if it is.
	flaw string
	// value is what was measured.
	value metav1.Object
}

func demandOf(object manifests.Object) (d demand) {
	if d.value = object.Value(); d.value == nil {
		return d
	}
	// API types always encode.
	encoded, _ := json.Marshal(object)
	count := object.PodCount()
	d.amounts[pods], d.amounts[podBytes], d.amounts[objectBytes] = count, count*len(encoded), len(encoded)+entryBytes
	if pod := store.PodOf(object); pod != nil {
		var expanded int
		expanded, d.flaw = measurePod(object.Key(), pod)
		d.amounts[containers], d.amounts[expandedBytes], d.reads = count*len(podspec.Members(pod)), count*expanded, podspec.References(pod)
	}
	if object.Service != nil {
		d.amounts[services], d.amounts[servicePorts] = 1, len(object.Service.Spec.Ports)*(1+len(object.Service.Spec.ExternalIPs))
	}
	d.amounts[listedEndpoints], d.amounts[policyPairs] = kinds.CountEndpoints(d.value), kinds.CountPolicyPairs(d.value)
	return d
}

// ledger sums the demands of a set of objects.
type ledger struct {
	total   amounts
	demands map[Key]demand
	// readers counts the pods that refer to each ConfigMap and Secret.
	readers map[Key]int
}

func newLedger() *ledger { return &ledger{demands: map[Key]demand{}, readers: map[Key]int{}} }

// put returns the demand that d replaces. The zero demand takes an object out.
func (l *ledger) put(key Key, d demand) demand {
	old := l.demands[key]
	l.count(key, old, -1)
	if l.demands[key] = d; d.amounts == (amounts{}) {
		delete(l.demands, key)
	}
	l.count(key, d, +1)
	return old
}

func (l *ledger) count(key Key, d demand, sign int) {
	for r, amount := range d.amounts {
		l.total[r] += sign * amount
	}
	l.total[configBytes] += sign * l.readers[key] * d.amounts[objectBytes]
	for _, read := range d.reads {
		l.total[configBytes] += sign * d.amounts[pods] * l.demands[read].amounts[objectBytes]
		if l.readers[read] += sign * d.amounts[pods]; l.readers[read] == 0 {
			delete(l.readers, read)
		}
	}
}

// trial is a run of changes to a ledger that can be taken back.
type trial struct {
	*ledger
	maxPods int
	// start is the total before the first change. What is over a limit may stay so.
	start amounts
	undo  []change
}

type change struct {
	key Key
	demand
}

func (l *ledger) try(maxPods int) *trial { return &trial{ledger: l, maxPods: maxPods, start: l.total} }

// admit makes the changes, or says why they do not fit and makes none.
func (t *trial) admit(changes ...change) (refusal string) {
	done := len(t.undo)
	for _, c := range changes {
		t.undo = append(t.undo, change{c.key, t.put(c.key, c.demand)})
	}
	if refusal = t.excess(); refusal != "" {
		t.revert(done)
	}
	return refusal
}

// revert takes back all but the first changes.
func (t *trial) revert(kept int) {
	for i := len(t.undo) - 1; i >= kept; i-- {
		t.put(t.undo[i].key, t.undo[i].demand)
	}
	t.undo = t.undo[:kept]
}

// exempt sums the objects that pass a limit by themselves, and have not grown. They
// were stored before it was set, and must not block the edits of all others.
func (t *trial) exempt(r resource, limit int) (sum int) {
	for key, d := range t.demands {
		grew := func(old change) bool { return old.key == key && old.amounts[r] < d.amounts[r] }
		if d.amounts[r] > limit && !slices.ContainsFunc(t.undo, grew) {
			sum += d.amounts[r]
		}
	}
	return sum
}

func (t *trial) excess() string {
	places := t.maxPods
	if places <= 0 {
		places = t.total[pods]
	}
	for r, amount := range t.total {
		limit, advice := limits[r].perPod*max(places, leastScale), fmt.Sprintf("raise -max_pods above %d", max(places, leastScale))
		if resource(r) == pods {
			limit, advice = places, "raise -max_pods"
		}
		switch {
		case amount <= max(limit, t.start[r]):
		case resource(r) != pods && amount-t.exempt(resource(r), limit) <= limit:
		case resource(r) >= podBytes:
			return fmt.Sprintf("this would make %.1f MiB %s, and the limit is %.1f MiB: shrink or remove some, or %s", float64(amount)/(1<<20), limits[r].what, float64(limit)/(1<<20), advice)
		default:
			return fmt.Sprintf("this would make %d %s, and the limit is %d: remove some, or %s", amount, limits[r].what, limit, advice)
		}
	}
	return ""
}
