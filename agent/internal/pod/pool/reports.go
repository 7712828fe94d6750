package pool

import (
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/internal/pod/status"
	"podagent/agent/internal/pod/worker"
	"podagent/agent/internal/store"
)

// Snapshot returns what the workers were last given.
func (p *Pool) Snapshot() *store.Snapshot {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.snapshot
}

// Each visits every worker, and returns the snapshot that they were given. visit may not call the pool.
func (p *Pool) Each(visit func(*worker.Worker)) *store.Snapshot {
	p.mu.RLock()
	defer p.mu.RUnlock()
	for _, m := range p.declared {
		visit(m.Worker)
	}
	for _, m := range p.leaving {
		visit(m.Worker)
	}
	return p.snapshot
}

// Reports returns one for each name, with their snapshot. A declared pod hides a leaving one.
func (p *Pool) Reports() ([]*status.Report, *store.Snapshot) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	reports, shown := make([]*status.Report, 0, len(p.declared)), map[store.Key]bool{}
	for _, m := range p.declared {
		reports = append(reports, m.Report())
	}
	for _, m := range p.leaving {
		if p.declared[m.key] == nil && !shown[m.key] {
			reports, shown[m.key] = append(reports, m.Report()), true
		}
	}
	return reports, p.snapshot
}

// Report is Reports for one name; nil if that is unknown.
func (p *Pool) Report(key store.Key) (*status.Report, *store.Snapshot) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if m := p.declared[key]; m != nil {
		return m.Report(), p.snapshot
	}
	for _, m := range p.leaving {
		if m.key == key {
			return m.Report(), p.snapshot
		}
	}
	return nil, p.snapshot
}

// ReportOf returns nil for a pod that has no worker yet.
func (p *Pool) ReportOf(uid types.UID, leaving bool) *status.Report {
	p.mu.RLock()
	defer p.mu.RUnlock()
	m := p.withUID(uid)
	if leaving && p.leaving[uid] != nil {
		m = p.leaving[uid]
	}
	if m == nil {
		return nil
	}
	return m.Report()
}

// Leaving returns the reports of the pods that are being removed.
func (p *Pool) Leaving() (reports []*status.Report) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	for _, m := range p.leaving {
		reports = append(reports, m.Report())
	}
	return reports
}

// TornDown returns those of them that are gone, and can be forgotten.
func (p *Pool) TornDown() (uids []types.UID) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	for uid, m := range p.leaving {
		if m.tornDown {
			uids = append(uids, uid)
		}
	}
	return uids
}
