package source

import (
	"crypto/sha256"
	"slices"
	"time"

	"podagent/manifests"
)

// defaultPeriod stands in for a rescan or poll period that is not positive.
const defaultPeriod = 20 * time.Second

func periodOrDefault(period time.Duration) time.Duration {
	if period <= 0 {
		return defaultPeriod
	}
	return period
}

// parsed is the latest complete content of a unit. It keeps a digest rather
// than the bytes, which may be megabytes.
type parsed struct {
	digest [sha256.Size]byte
	result *manifests.Result
}

func (p *parsed) holds(data []byte) bool {
	return p.result != nil && p.digest == sha256.Sum256(data)
}

func (p *parsed) update(data []byte, options manifests.Options) {
	if !p.holds(data) {
		result := manifests.Parse(data, options)
		p.digest, p.result = sha256.Sum256(data), &result
	}
}

// changesOnly wraps report so that it drops a snapshot equal to the last.
func changesOnly(report func(Snapshot)) func(Snapshot) {
	var last *Snapshot
	return func(next Snapshot) {
		if last != nil && sameError(last.Err, next.Err) && slices.EqualFunc(last.Units, next.Units, sameUnit) {
			return
		}
		last = &Snapshot{Err: next.Err, Units: slices.Clone(next.Units)}
		report(next)
	}
}

func sameUnit(a, b Unit) bool {
	return a.Origin == b.Origin && a.Result == b.Result && sameError(a.Err, b.Err)
}

func sameError(a, b error) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return a.Error() == b.Error()
}
