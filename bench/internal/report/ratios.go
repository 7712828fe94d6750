package report

import "podagent/bench/internal/results"

// ratio is an agent's median over another contender's.
type ratio struct {
	results.Key
	Over  results.Contender `json:"over"`
	Value float64           `json:"value"`
}

var compared = []column{startColumn, editColumn, crashColumn, burstColumn, residentColumn, privateColumn, idleCPUColumn, summaryColumn, restartColumn}

// ratios sets each agent against its own floor and against every peer.
func ratios(run *results.Run) (all []ratio) {
	for _, agent := range results.Contenders {
		for _, other := range results.Contenders {
			if agent.Floor() == "" || other != agent.Floor() && !other.IsPeer() {
				continue
			}
			for _, c := range compared {
				own, theirs := run.Find(results.Key{Metric: c.metric, Contender: agent}), run.Find(results.Key{Metric: c.metric, Contender: other})
				if len(own.Samples) > 0 && len(theirs.Samples) > 0 && theirs.Samples.Median() > 0 {
					all = append(all, ratio{own.Key, other, own.Samples.Median() / theirs.Samples.Median()})
				}
			}
		}
	}
	return all
}
