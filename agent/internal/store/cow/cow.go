// Package cow has a sorted map whose copies share memory until one of them is written.
package cow

import (
	"iter"

	"k8s.io/utils/third_party/forked/golang/btree"
)

// degree keeps small the nodes that a write has to copy.
const degree = 8

// Map may be read by any number of goroutines while nobody writes it, and one of them may clone it.
type Map[K, V any] struct{ tree *btree.BTree[item[K, V]] }

type item[K, V any] struct {
	key   K
	value V
}

// New returns an empty map.
func New[K, V any](compare func(a, b K) int) Map[K, V] {
	return Map[K, V]{btree.New(degree, func(a, b item[K, V]) bool { return compare(a.key, b.key) < 0 })}
}

// Clone takes the same time at any size.
func (m Map[K, V]) Clone() Map[K, V] { return Map[K, V]{m.tree.Clone()} }

func (m Map[K, V]) Get(key K) (V, bool) {
	found, has := m.tree.Get(item[K, V]{key: key})
	return found.value, has
}

func (m Map[K, V]) Set(key K, value V) { m.tree.ReplaceOrInsert(item[K, V]{key, value}) }

func (m Map[K, V]) Delete(key K) { m.tree.Delete(item[K, V]{key: key}) }

// All goes over the map in order. It may not be written meanwhile.
func (m Map[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		m.tree.Ascend(func(next item[K, V]) bool { return yield(next.key, next.value) })
	}
}

// From is All from the first key that is not less than first.
func (m Map[K, V]) From(first K) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		m.tree.AscendGreaterOrEqual(item[K, V]{key: first}, func(next item[K, V]) bool { return yield(next.key, next.value) })
	}
}
