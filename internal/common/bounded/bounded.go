// Package bounded has a map for what may be forgotten, which cannot grow without end.
package bounded

import "sync"

const limit = 4096

// Map forgets everything when it is full. The zero value is empty, and safe for concurrent use.
type Map[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]V
}

func (m *Map[K, V]) Get(key K) (V, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	value, found := m.entries[key]
	return value, found
}

func (m *Map[K, V]) Put(key K, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, found := m.entries[key]; m.entries == nil || !found && len(m.entries) >= limit {
		m.entries = map[K]V{}
	}
	m.entries[key] = value
}

// Delete returns what the key had.
func (m *Map[K, V]) Delete(key K) (V, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	value, found := m.entries[key]
	delete(m.entries, key)
	return value, found
}
