package proxy

import (
	"fmt"
	"math/rand/v2"
	"path"
	"sync"
)

type rule struct {
	// place is the rule's file and line.
	place   string
	pattern string
	fault   Fault
	// count bounds the hits; zero is no bound.
	count uint64
	// dice is nil if every call is hit. Each rule has its own, so that calls of
	// other methods do not change which of its calls are.
	dice        *rand.Rand
	probability float64

	hits uint64
}

// ruleSet is one reading of the file, with the hits since.
type ruleSet struct {
	mu    sync.Mutex
	rules []rule
}

// match returns the fault of the first rule that hits a call, and a line that
// tells of the hit. The line is empty if none does.
func (s *ruleSet) match(method string) (Fault, string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range s.rules {
		r := &s.rules[i]
		if !matches(r.pattern, method) || (r.count > 0 && r.hits == r.count) || (r.dice != nil && r.dice.Float64() >= r.probability) {
			continue
		}
		r.hits++
		tally := fmt.Sprintf("hit %d", r.hits)
		if r.count > 0 {
			tally += fmt.Sprintf(" of %d", r.count)
		}
		return r.fault, fmt.Sprintf("%s: %v (%s, %s)", method, r.fault, r.place, tally)
	}
	return Fault{}, ""
}

func matches(pattern, method string) bool {
	matched, _ := path.Match(pattern, method)
	return matched
}
