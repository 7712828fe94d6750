package critools

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"slices"

	"github.com/golang/glog"

	"podagent/agent/container"
	"podagent/internal/runtimes/labels"
)

// ticket is what sets one request to create apart from all others.
type ticket struct {
	// token finds the result when the reply does not come.
	token string
	// slot ends the name in the runtime, which lets one request at a time have a name.
	slot uint32
}

// intent is the same for a request and its retries.
type intent struct {
	labels.Identity
	imageID string
}

// sibling is a sandbox of the same pod, or a container of the same name in it.
type sibling struct {
	ticket
	id container.ID
	// fresh says that it is as a create leaves it.
	fresh bool
}

// creation is the making of a sandbox or a container.
type creation struct {
	intent
	siblings func(context.Context) ([]sibling, error)
	// check may refuse it. It is not called if an earlier request has succeeded.
	check  func(context.Context) error
	send   func(context.Context, ticket) (string, error)
	remove func(context.Context, container.ID) error
}

// create makes one thing however often it is retried. A retry has the ticket of
// the request before it: if that has finished, it finds the result, and if that
// is still under way, the runtime refuses the name. A result that no retry
// collects has its labels, and shows in the next listing.
func (r *Runtime) create(ctx context.Context, c creation) (id container.ID, err error) {
	t, unconfirmed := r.unconfirmed.Delete(c.intent)
	defer func() {
		if err != nil && unconfirmed {
			r.unconfirmed.Put(c.intent, t)
		}
	}()
	siblings, err := c.siblings(ctx)
	if err != nil {
		return "", err
	}
	if made := t.result(siblings); unconfirmed && made.fresh {
		return made.id, nil
	} else if !unconfirmed || slices.ContainsFunc(siblings, func(s sibling) bool { return s.slot == t.slot }) {
		t, unconfirmed = newTicket(uint32(c.Meta.Attempt), siblings), false
	}
	if err := c.check(ctx); err != nil {
		return "", err
	}

	patient, cancel := r.outlasting(ctx)
	defer cancel()
	reply, err := c.send(patient, t)
	unconfirmed = unconfirmed || err != nil
	made := sibling{id: container.ID(reply), fresh: true}
	if err != nil {
		siblings, _ = c.siblings(patient)
		made = t.result(siblings)
	}
	if made.fresh && ctx.Err() == nil {
		return made.id, nil
	}
	if made.id != "" {
		if err := c.remove(patient, made.id); err != nil && !errors.Is(err, context.Canceled) {
			glog.V(1).Infof("Cannot remove the unfinished %.12s: %v", made.id, err)
		}
	}
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	return "", err
}

func newTicket(slot uint32, siblings []sibling) ticket {
	for slices.ContainsFunc(siblings, func(s sibling) bool { return s.slot == slot }) {
		slot++
	}
	var token [8]byte
	rand.Read(token[:])
	return ticket{token: hex.EncodeToString(token[:]), slot: slot}
}

// result is the zero sibling if the request has made none.
func (t ticket) result(siblings []sibling) sibling {
	if i := slices.IndexFunc(siblings, func(s sibling) bool { return s.token == t.token }); i >= 0 {
		return siblings[i]
	}
	return sibling{}
}
