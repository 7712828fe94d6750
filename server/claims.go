package server

import (
	"context"

	"podagent/agent"
)

func (a *api) listClaims(c *call) error {
	claims, err := a.agent.Claims()
	if err != nil {
		return err
	}
	return sendList(c, claims, func(claim *agent.Claim) { claim.UsedBy = orEmpty(claim.UsedBy) })
}

func (a *api) deleteClaim(c *call) error {
	return a.write(c, false, func(ctx context.Context) (agent.Outcome, error) {
		return a.agent.DeleteClaim(ctx, c.vars["namespace"], c.vars["claim"])
	})
}
