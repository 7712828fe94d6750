package podnet

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/nftables"
)

// Mark is the bit by which the table tells the host's firewall that a packet is the pod network's, and allowed.
const Mark = 1 << 27

// userChain is where Docker's users filter published ports.
const userChain = "DOCKER-USER"

// firewall keeps one rule in some of iptables' chains, since an accept in the agent's table does not undo a drop there.
type firewall struct {
	comment string
	conn    *nftables.Conn
	// raw is set while the raw table has the rule too.
	raw bool
	// nftChanged is set while iptables-nft needs a look.
	nftChanged bool
	// legacy is how the other iptables' tables looked when they were last found in order.
	legacy map[string]legacyDigest
}

// place is a built-in chain.
type place struct{ table, chain string }

// Docker 28 drops, in the last of these, what reaches its containers from any other link.
var places = []place{{"filter", "FORWARD"}, {"filter", "INPUT"}, {"raw", "PREROUTING"}}

// iptables is one of its two kinds. Rules are counted from zero.
type iptables interface {
	// list returns nil for a chain that does not exist.
	list(place) ([]ruleKind, error)
	// insert and remove go by the last listing. remove takes the first of the agent's rules.
	insert(at place, index int) error
	remove(place) error
}

type ruleKind int

const (
	otherRule ruleKind = iota
	ownRule
	userJump
	// dockerJump leads to one of Docker's own chains, which may drop.
	dockerJump
)

func jumpTo(chain string) ruleKind {
	switch {
	case chain == userChain:
		return userJump
	case strings.HasPrefix(chain, "DOCKER"):
		return dockerJump
	}
	return otherRule
}

// admit adds the rules that are missing, and names them.
func (f *firewall) admit(raw bool) (added []string, err error) {
	wanted := func(at place) bool { return at.table != "raw" || raw }
	if raw != f.raw {
		f.raw, f.nftChanged, f.legacy = raw, true, nil
	}
	if f.nftChanged {
		added, err = f.arrangeNft(wanted)
		f.nftChanged = err != nil
	}
	if now := legacyTables(); !maps.Equal(now, f.legacy) {
		more, legacyErr := arrange(legacyKind{f.comment, now}, "iptables-legacy", wanted)
		// What it has just written gets one more look, and so does whatever came between.
		if f.legacy = nil; legacyErr == nil && maps.Equal(now, legacyTables()) {
			f.legacy = now
		}
		added, err = append(added, more...), errors.Join(err, legacyErr)
	}
	return added, err
}

func (f *firewall) withdraw() error {
	none := func(place) bool { return false }
	_, nftErr := f.arrangeNft(none)
	f.hangUp()
	_, legacyErr := arrange(legacyKind{f.comment, legacyTables()}, "iptables-legacy", none)
	*f = firewall{comment: f.comment}
	return errors.Join(nftErr, legacyErr)
}

func arrange(kind iptables, name string, wanted func(place) bool) (added []string, err error) {
	for _, at := range places {
		missing, failure := arrangeChain(kind, at, wanted(at))
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("cannot keep the agent's rule in the %s chain of %s: %w", at.chain, name, failure))
		} else if missing {
			added = append(added, fmt.Sprintf("the rule in the %s chain of %s", at.chain, name))
		}
	}
	return added, err
}

// arrangeChain puts the rule behind the user's chain and ahead of Docker's own, or else first. It fights nobody else for the place.
func arrangeChain(kind iptables, at place, wanted bool) (missing bool, err error) {
	rules, err := kind.list(at)
	if err != nil || rules == nil {
		return false, err
	}
	best, own := slices.Index(rules, userJump)+1, slices.Index(rules, ownRule)
	misplaced := own >= 0 && (own < best || best > 0 && slices.Contains(rules[best:own], dockerJump))
	if own >= 0 && (misplaced || !wanted) {
		if err := kind.remove(at); err != nil {
			return false, err
		}
		_, err := arrangeChain(kind, at, wanted)
		return false, err
	}
	if own < 0 && wanted {
		return true, kind.insert(at, best)
	}
	return false, nil
}
