package critools

import (
	"strconv"
	"testing"
)

func TestWhatIsRememberedOfFailuresIsBounded(t *testing.T) {
	var stalled stalls
	var doubted doubts
	for i := range 3 * maxDoubts {
		name := strconv.Itoa(i)
		stalled.set(name, 1)
		doubted.put(intent{imageID: name}, ticket{})
		if stalled.of(name) != 1 || len(stalled.counts) > mostStalled || len(doubted.tickets) > maxDoubts {
			t.Fatalf("after %d failures: %d stalls and %d doubts", i+1, len(stalled.counts), len(doubted.tickets))
		}
	}
}
