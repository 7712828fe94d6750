package server

import (
	"net/http"

	"github.com/golang/glog"

	"podagent/internal/common/safetext"
	"podagent/internal/httpapi/promtext"
	"podagent/internal/httpapi/serving"
	"podagent/server/internal/monitoring"
)

func (a *api) summary(c *call) error {
	var onlyCPUAndMemory bool
	if err := c.query.boolean("only_cpu_and_memory", &onlyCPUAndMemory); err != nil {
		return err
	}
	snapshot, err := a.agent.Usage(c.request.Context())
	if err != nil {
		return err
	}
	return c.reply.SendJSON(http.StatusOK, monitoring.Summarize(snapshot, onlyCPUAndMemory))
}

func (a *api) ownMetrics(c *call) error {
	return sendMetrics(c.reply, func(w *promtext.Writer) {
		a.agent.WriteMetrics(w)
		monitoring.WriteProcess(w)
	})
}

func (a *api) cadvisorMetrics(c *call) error {
	machine, err := a.agent.MachineInfo()
	if err != nil {
		machine = nil
		glog.V(2).Infof("Left the machine out of /metrics/cadvisor: %s", safetext.Line(err.Error()))
	}
	snapshot, err := a.agent.Usage(c.request.Context())
	if err != nil {
		return err
	}
	return sendMetrics(c.reply, func(w *promtext.Writer) { monitoring.WriteCadvisor(w, snapshot, machine) })
}

func (a *api) resourceMetrics(c *call) error {
	snapshot, err := a.agent.Usage(c.request.Context())
	if err != nil {
		return err
	}
	return sendMetrics(c.reply, func(w *promtext.Writer) { monitoring.WriteResource(w, snapshot) })
}

// sendMetrics streams, since the reply for many pods runs to a megabyte.
func sendMetrics(r *serving.Reply, write func(*promtext.Writer)) error {
	r.Header().Set("Content-Type", promtext.ContentType)
	r.WriteHeader(http.StatusOK)
	w := promtext.NewWriter(r)
	write(w)
	return w.Flush()
}
