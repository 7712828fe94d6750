package rest

import (
	"context"
	"errors"
	"net/http"
	"time"

	"podagent/internal/httpapi/serving"
	"podagent/registry"
)

// probeTimeout is short, so that a monitor gets the cause before it gives up.
const probeTimeout = 2 * time.Second

func healthz(c *call) error {
	ctx, cancel := context.WithTimeout(c.ctx, probeTimeout)
	defer cancel()
	// Any read will do: it takes a quorum, whether or not it finds something.
	if _, err := c.registry.GetMachine(ctx, "healthz"); err != nil && !errors.Is(err, registry.ErrNotFound) {
		return serving.Errorf(http.StatusServiceUnavailable, "cannot read from etcd: %v", err)
	}
	serving.Send(c.reply, http.StatusOK, serving.PlainText, []byte("ok"))
	return nil
}

type leadership struct {
	Leader string `json:"leader"`
	Self   bool   `json:"self"`
	notes
}

func leader(c *call) error {
	ctx, cancel := context.WithTimeout(c.ctx, probeTimeout)
	defer cancel()
	name, err := c.Leader(ctx)
	if err != nil {
		return serving.Errorf(http.StatusServiceUnavailable, "cannot tell who leads: %v", err)
	}
	return c.send(http.StatusOK, &leadership{Leader: name, Self: name != "" && name == c.Name})
}
