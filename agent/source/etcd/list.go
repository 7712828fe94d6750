package etcd

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/util/validation"

	"podagent/agent/source"
	"podagent/internal/cluster"
	"podagent/manifests"
)

// cached is a unit with the digest of all that it was made from.
type cached struct {
	digest [sha256.Size]byte
	unit   source.Unit
}

// cache holds units by origin, so that what has not changed keeps its address.
type cache map[string]cached

// reuse copies a unit from before into c, or makes it if its input differs.
func (c cache) reuse(before cache, origin string, input []byte, build func() source.Unit) source.Unit {
	entry := before[origin]
	if digest := sha256.Sum256(input); entry.digest != digest {
		entry = cached{digest, build()}
	}
	c[origin] = entry
	return entry.unit
}

// list makes a unit of each entry of a machine's list, so that a refused one stalls only itself.
type list struct {
	machine string
	options manifests.Options
	cache   cache

	value      []byte
	last       []source.Unit
	incomplete error
}

// units also says why pods that they lack may yet be meant.
func (l *list) units(value []byte) (units []source.Unit, incomplete error) {
	if l.cache == nil || !bytes.Equal(value, l.value) {
		l.value = value
		l.last, l.incomplete = l.read(value)
	}
	return l.last, l.incomplete
}

func (l *list) read(value []byte) (units []source.Unit, incomplete error) {
	key, before := cluster.ListKey(l.machine), l.cache
	l.cache = cache{}
	// The parser says what is wrong with a list that cannot be taken apart.
	entries, _ := cluster.Split(value)
	if len(entries) == 0 {
		return l.whole(value)
	}
	seen := map[string]int{}
	for i, e := range entries {
		head := cluster.HeadOf(e.JSON)
		id := cmp.Or(head.Name(), strconv.Itoa(i+1))
		origin := key + source.EntryMark + fmt.Sprintf("%.253s", id)
		seen[origin]++
		repeat := seen[origin]
		if repeat > 1 {
			origin += fmt.Sprintf(" (%d)", repeat)
		}
		unit := l.cache.reuse(before, origin, e.Alone, func() source.Unit { return l.parse(origin, id, e.Alone, head) })
		if repeat > 1 {
			// The status under this id is the first entry's.
			unit.Entry = source.Entry{}
		}
		if len(unit.Result.Errors) > 0 && len(validation.IsDNS1123Subdomain(head.Name())) > 0 {
			unit.Entry, incomplete = source.Entry{}, fmt.Errorf("cannot tell which pod entry %d of %s is for, so nothing is removed: correct it", i+1, key)
		}
		units = append(units, unit)
	}
	return units, incomplete
}

// whole leaves it to the parser to tell an empty list from a broken one.
func (l *list) whole(value []byte) (units []source.Unit, incomplete error) {
	options := l.options
	options.Origin = cluster.ListKey(l.machine)
	result := manifests.Parse(value, options)
	unit := source.Unit{Origin: options.Origin, Result: &result}
	switch {
	case len(result.Errors) > 0:
		incomplete = fmt.Errorf("cannot use the list: %s", result.Errors[0])
	case len(result.Objects) > 0:
		incomplete = fmt.Errorf("cannot take %s apart into its entries: write it as a JSON array", options.Origin)
		unit.Result, unit.Err = nil, incomplete
	}
	return []source.Unit{unit}, incomplete
}

func (l *list) parse(origin, id string, text []byte, head cluster.EntryHead) source.Unit {
	result := parse(origin, text, l.options)
	unit := source.Unit{Origin: origin, Result: result}
	if head.IsPod() {
		unit.Entry = source.Entry{Name: id, UID: head.PodUID()}
	}
	for _, pod := range result.Pods() {
		if head.Name() == "" && len(result.Objects) == 1 {
			// Parsed alone, each would be the first.
			pod.Name = id
		}
		if pod.Spec.NodeName != "" && pod.Spec.NodeName != l.machine {
			result.Warnings = append(result.Warnings, manifests.Problem{Origin: origin, Message: fmt.Sprintf("the machine %q is ignored: a pod runs where its list is", pod.Spec.NodeName)})
		}
		pod.Spec.NodeName, unit.Entry = "", source.Entry{Name: pod.Name, UID: pod.UID}
	}
	return unit
}

// parse leaves out what would make an unchanged object look edited, and the lines of a text that nobody wrote.
func parse(origin string, text []byte, options manifests.Options) *manifests.Result {
	options.Origin = origin
	result := manifests.Parse(text, options)
	for i := range result.Objects {
		object := &result.Objects[i]
		object.Line, object.Early = 0, false
		object.Value().SetResourceVersion("")
	}
	for _, problems := range [][]manifests.Problem{result.Errors, result.Warnings} {
		for i := range problems {
			problems[i].Line = 0
		}
	}
	return &result
}
