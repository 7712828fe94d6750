package registry

import (
	"bytes"
	"slices"
	"sync"
)

// hosts has what this process remembers of each machine that it wrote to.
type hosts struct {
	mutex  sync.Mutex
	byName map[string]*host
}

// host belongs to whoever has its turn.
type host struct {
	turn turn
	// entries is what value holds. They save decoding the whole list for each write.
	value   []byte
	entries []entry
}

func (h *hosts) get(machine string) *host {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.byName == nil {
		h.byName = map[string]*host{}
	}
	if h.byName[machine] == nil {
		h.byName[machine] = &host{turn: newTurn()}
	}
	return h.byName[machine]
}

func (h *hosts) forget(machine string) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	delete(h.byName, machine)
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
		h.value, h.entries = value, make([]entry, len(items))
		for i, item := range items {
			e, found := known[string(item)]
			if !found {
				e = readEntry(item)
			}
			h.entries[i] = e
		}
	}
	return slices.Clone(h.entries), nil
}
