package server

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"

	cadvisor "github.com/google/cadvisor/info/v1"

	"podagent/agent"
	"podagent/internal/httpapi/serving"
)

const (
	// maxStatsRequest is small because anyone on loopback may send one.
	maxStatsRequest = 4 << 10
	// allStats and defaultStats are cAdvisor's values of num_stats.
	allStats, defaultStats = -1, 60
	wantNumStats           = "a number of samples, or -1 for all"
)

var identityLabels = []string{"io.kubernetes.pod.name", "io.kubernetes.pod.namespace", "io.kubernetes.pod.uid", "io.kubernetes.container.name"}

func (a *api) spec(c *call) error {
	machine, err := a.agent.MachineInfo()
	if err != nil {
		return err
	}
	return c.reply.SendJSON(http.StatusOK, machine)
}

func (a *api) stats(c *call) error {
	query, err := statsQuery(c)
	if err != nil {
		return err
	}
	if cmp.Or(c.vars["pod"], c.vars["first"]) != "" {
		if query.Pod, err = a.findPodOfContainer(c); err != nil {
			return err
		}
	}
	info, err := a.agent.Stats(c.request.Context(), query)
	if err != nil {
		return err
	}
	// This route is open, and cAdvisor's type has room for what users wrote.
	shown := *info
	shown.Spec.Envs = nil
	shown.Spec.Labels = maps.Clone(info.Spec.Labels)
	maps.DeleteFunc(shown.Spec.Labels, func(name, _ string) bool { return !slices.Contains(identityLabels, name) })
	return c.reply.SendJSON(http.StatusOK, &shown)
}

// statsQuery lets the URL's parameters override the body's.
func statsQuery(c *call) (agent.StatsQuery, error) {
	var request cadvisor.ContainerInfoRequest
	if len(bytes.TrimSpace(c.body)) > 0 {
		if err := json.Unmarshal(c.body, &request); err != nil {
			return agent.StatsQuery{}, serving.Errorf(http.StatusBadRequest, "cannot read the body as JSON with num_stats, start and end: %v", err)
		}
	}
	err := cmp.Or(
		c.query.integer("num_stats", allStats, wantNumStats, &request.NumStats),
		c.query.timestamp("start", &request.Start),
		c.query.timestamp("end", &request.End),
	)
	switch {
	case err != nil:
		return agent.StatsQuery{}, err
	case request.NumStats < allStats:
		return agent.StatsQuery{}, serving.Errorf(http.StatusBadRequest, "cannot use num_stats %d: want %s", request.NumStats, wantNumStats)
	case !request.End.IsZero() && request.End.Before(request.Start):
		return agent.StatsQuery{}, serving.Errorf(http.StatusBadRequest, "end is before start")
	}
	return agent.StatsQuery{
		Container: c.vars["container"],
		NumStats:  cmp.Or(request.NumStats, defaultStats),
		Start:     request.Start,
		End:       request.End,
	}, nil
}
