package registry

import (
	"bytes"
	"slices"

	"golang.org/x/sync/semaphore"
)

// host is what this process remembers of a machine. It belongs to whoever has its lock.
type host struct {
	lock *semaphore.Weighted
	// entries is what value holds. They save decoding the whole list for each write.
	value   []byte
	entries []entry
}

func (s *shared) host(machine string) *host {
	found, _ := s.hosts.LoadOrStore(machine, &host{lock: semaphore.NewWeighted(1)})
	return found.(*host)
}

func (h *host) read(value []byte) ([]entry, error) {
	if !bytes.Equal(value, h.value) {
		items, err := splitList(value)
		if err != nil {
			return nil, err
		}
		known := make(map[string]entry, len(h.entries))
		for _, e := range h.entries {
			known[e.text] = e
		}
		entries := make([]entry, len(items))
		for i, item := range items {
			e, found := known[string(item.JSON)]
			if !found {
				e = readEntry(item.JSON)
			}
			entries[i] = e
		}
		h.value, h.entries = value, entries
	}
	return slices.Clone(h.entries), nil
}
