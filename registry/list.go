package registry

import (
	"bytes"
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"podagent/internal/cluster"
	"podagent/internal/common/errclass"
	"podagent/manifests"
)

// entry is one item of a machine's list, with what a new one must not clash with.
type entry struct {
	text string
	// values is at least the number of keys and values in text.
	values int
	// id and uid are empty unless it is a pod.
	id    string
	uid   types.UID
	ports []cluster.HostPort
}

func readEntry(text []byte) entry {
	e := entry{text: string(text), values: countValues(text)}
	// An entry that makes no sense is kept, and its agent says what is wrong.
	if head := cluster.HeadOf(text); head.IsPod() {
		e.id, e.uid = head.Name(), head.PodUID()
	}
	if mayHoldPorts(text) {
		for _, pod := range parse(text).Pods() {
			e.ports = append(e.ports, cluster.Needs(&pod.Spec).Ports...)
		}
	}
	return e
}

func countValues(text []byte) int {
	values := 1
	for _, opener := range []byte(",:[{") {
		values += bytes.Count(text, []byte{opener})
	}
	return values
}

// mayHoldPorts spares most pods from being decoded for their host ports.
func mayHoldPorts(text []byte) bool {
	text = bytes.ToLower(text)
	return bytes.Contains(text, []byte("hostport")) || bytes.Contains(text, []byte("hostnetwork"))
}

func parse(text []byte) manifests.Result {
	return manifests.Parse(text, manifests.Options{Origin: "the list", AllowPrivileged: true, Cluster: true})
}

// list is a machine's list while a transaction edits it.
type list struct {
	machine string
	host    *host
	stored  keyValue
	entries []entry
	// unreadable is set if stored is no list. There are then no entries.
	unreadable error
}

func (l *list) size() int {
	size := len("[]")
	for _, e := range l.entries {
		size += len(e.text) + len(",")
	}
	return size
}

// set adds a pod's entry, or with replace puts it in the place of the one with its UID.
func (l *list) set(added entry, replace bool) error {
	if l.unreadable != nil {
		return l.unreadable
	}
	refuse := func(format string, args ...any) error {
		return errclass.Errorf(ErrConflict, "cannot put pod %q on %s: "+format, append([]any{added.id, l.machine}, args...)...)
	}
	own, growth, values := -1, len(added.text)+len(","), added.values
	for i, e := range l.entries {
		switch {
		case replace && own < 0 && e.uid == added.uid:
			own, growth = i, len(added.text)-len(e.text)
			continue
		case e.id == added.id:
			return refuse("its list already has a pod of that id; choose another")
		case e.uid == added.uid:
			return refuse("pod %q there has the UID %q; leave the UID out", e.id, e.uid)
		}
		values += e.values
		for _, port := range added.ports {
			if slices.ContainsFunc(e.ports, port.Overlaps) {
				return refuse("host port %d/%s is held by pod %q", port.Port, port.Protocol, e.id)
			}
		}
	}
	if size := l.size() + growth; size > maxList && growth > 0 {
		return refuse("its list would take %d KiB, and etcd's request size leaves room for %d KiB; use another machine, or delete pods from this one", kib(size), kib(maxList))
	}
	if values >= maxValues && growth > 0 {
		return refuse("its list would have %d JSON values, and an agent reads %d; use another machine, or delete pods from this one", values, maxValues)
	}
	if own >= 0 {
		l.entries[own] = added
	} else {
		l.entries = append(l.entries, added)
	}
	return nil
}

// remove takes out a pod's entry, which is found by id if its UID is unknown.
func (l *list) remove(id string, uid types.UID) error {
	// A broken list only stands in the way if the pod would run on once it is mended.
	if l.unreadable != nil && bytes.Contains(l.stored.value, []byte(cmp.Or(string(uid), id))) {
		return l.unreadable
	}
	l.entries = slices.DeleteFunc(l.entries, func(e entry) bool { return e.id == id && (uid == "" || e.uid == uid) })
	return nil
}

// save adds the list to the transaction.
func (l *list) save(t *txn) {
	t.unchanged(l.stored)
	if l.unreadable != nil {
		return
	}
	value := append(make([]byte, 0, l.size()), '[')
	for i, e := range l.entries {
		if i > 0 {
			value = append(value, ',')
		}
		value = append(value, e.text...)
	}
	value = append(value, ']')
	l.host.value, l.host.entries = value, l.entries
	if !bytes.Equal(value, l.stored.value) && (l.stored.exists() || len(l.entries) > 0) {
		t.put(l.stored.key, value)
	}
}
