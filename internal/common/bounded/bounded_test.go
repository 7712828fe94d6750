package bounded

import "testing"

func TestMapIsBoundedAndKeepsTheNewest(t *testing.T) {
	var m Map[int, int]
	for i := range 3 * limit {
		m.Put(i, -i)
		if got, found := m.Get(i); !found || got != -i || len(m.entries) > limit {
			t.Fatalf("after %d puts: the last gives %d, %t, among %d entries", i+1, got, found, len(m.entries))
		}
	}
	if m.Put(3*limit-1, 7); len(m.entries) != limit {
		t.Errorf("a new value for a key left %d entries of a full map", len(m.entries))
	}
	first, had := m.Delete(3*limit - 1)
	if _, still := m.Delete(3*limit - 1); first != 7 || !had || still {
		t.Errorf("deleting gave %d, %t, and then %t", first, had, still)
	}
}
