package server

import (
	"context"
	"net/http"

	"podagent/agent"
)

type claimList struct {
	Items []agent.Claim `json:"items"`
}

func (a *api) listClaims(c *call) error {
	claims, err := a.agent.Claims()
	if err != nil {
		return err
	}
	claims = mapList(claims, func(claim agent.Claim) agent.Claim {
		claim.UsedBy = orEmpty(claim.UsedBy)
		return claim
	})
	return c.reply.sendJSON(http.StatusOK, claimList{Items: orEmpty(claims)})
}

func (a *api) deleteClaim(c *call) error {
	return a.write(c, false, func(ctx context.Context) (agent.Outcome, error) {
		return a.agent.DeleteClaim(ctx, c.vars["namespace"], c.vars["claim"])
	})
}
