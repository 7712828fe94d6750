package server

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"podagent/agent"
)

// writeResult answers every write that was accepted.
type writeResult struct {
	// Message and Unsettled are set when a wait failed.
	Message string `json:"message,omitempty"`
	DryRun  bool   `json:"dryRun,omitempty"`
	agent.Outcome
	Unsettled []agent.Unsettled `json:"unsettled,omitempty"`
}

// write makes a change and, with ?wait=, holds the reply until it has settled.
func (a *api) write(c *call, dryRun bool, change func(context.Context) (agent.Outcome, error)) error {
	var wait time.Duration
	if err := c.query.duration("wait", &wait); err != nil {
		return err
	}
	outcome, err := change(c.request.Context())
	if err != nil {
		return err
	}
	result := writeResult{DryRun: dryRun, Outcome: outcome}
	for _, list := range []*[]string{&result.Created, &result.Updated, &result.Unchanged, &result.Removed} {
		*list = orEmpty(*list)
	}
	if wait == 0 || dryRun {
		return c.reply.SendJSON(http.StatusOK, result)
	}
	ctx, cancel := context.WithTimeout(c.request.Context(), wait)
	defer cancel()
	result.Unsettled = a.agent.Wait(ctx, outcome)
	result.Warnings = append(result.Warnings, a.agent.Caveats(outcome)...)
	if len(result.Unsettled) == 0 {
		return c.reply.SendJSON(http.StatusOK, result)
	}
	problem := "it has failed"
	switch {
	case c.request.Context().Err() != nil:
		problem = "the agent is stopping before it has settled"
	case ctx.Err() != nil:
		problem = "it has not settled after " + wait.String()
	}
	result.Message = fmt.Sprintf("the change is stored, but %s: %s", problem, summarise(result.Unsettled))
	return c.reply.SendJSON(http.StatusGatewayTimeout, result)
}

func summarise(unsettled []agent.Unsettled) string {
	first := unsettled[0]
	text := first.Object + ": " + first.Reason
	if first.Message != "" {
		text += ": " + first.Message
	}
	if others := len(unsettled) - 1; others > 0 {
		text += fmt.Sprintf(" (and %d more)", others)
	}
	return text
}
