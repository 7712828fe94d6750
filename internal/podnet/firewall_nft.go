package podnet

import (
	"bytes"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/google/nftables/userdata"
	"github.com/google/nftables/xt"
)

// nftKind writes what iptables-nft would, and so needs no program.
type nftKind struct {
	comment string
	conn    *nftables.Conn
	chain   *nftables.Chain
	rules   []*nftables.Rule
}

// arrangeNft keeps its socket unless it fails, for the reason that the table does.
func (f *firewall) arrangeNft(wanted func(place) bool) (added []string, err error) {
	if f.conn == nil {
		if f.conn, err = nftables.New(nftables.AsLasting()); err != nil {
			return nil, err
		}
	}
	if added, err = arrange(&nftKind{comment: f.comment, conn: f.conn}, "iptables", wanted); err != nil {
		f.hangUp()
	}
	return added, err
}

func (f *firewall) hangUp() {
	if f.conn != nil {
		_ = f.conn.CloseLasting()
	}
	f.conn = nil
}

func (n *nftKind) list(at place) ([]ruleKind, error) {
	chains, err := n.conn.ListChainsOfTableFamily(nftables.TableFamilyIPv4)
	i := slices.IndexFunc(chains, func(found *nftables.Chain) bool { return found.Table.Name == at.table && found.Name == at.chain })
	if i < 0 {
		return nil, err
	}
	n.chain = chains[i]
	n.rules, err = n.conn.GetRules(n.chain.Table, n.chain)
	kinds := make([]ruleKind, len(n.rules))
	for i, each := range n.rules {
		kinds[i] = n.kindOf(each)
	}
	return kinds, err
}

func (n *nftKind) kindOf(found *nftables.Rule) ruleKind {
	if bytes.Contains(found.UserData, []byte(n.comment)) {
		return ownRule
	}
	for _, each := range found.Exprs {
		switch each := each.(type) {
		case *expr.Match:
			// iptables-restore moves the comment here.
			if comment, isComment := each.Info.(*xt.Comment); isComment && string(*comment) == n.comment {
				return ownRule
			}
		case *expr.Verdict:
			return jumpTo(each.Chain)
		}
	}
	return otherRule
}

func (n *nftKind) insert(_ place, index int) error {
	// struct xt_mark_mtinfo1: the mark, its mask, and a flag with its padding. Every version of iptables reads this form.
	mark := xt.Unknown(slices.Concat(native(Mark), native(Mark), make([]byte, 8)))
	added := &nftables.Rule{
		Table: n.chain.Table, Chain: n.chain, Exprs: when(rule{&expr.Match{Name: "mark", Rev: 1, Info: &mark}, &expr.Counter{}}, accept),
		// Both iptables and nft list a comment that is kept here.
		UserData: userdata.AppendString(nil, userdata.TypeComment, n.comment),
	}
	if index == 0 {
		n.conn.InsertRule(added)
	} else {
		added.Position = n.rules[index-1].Handle
		n.conn.AddRule(added)
	}
	return n.conn.Flush()
}

func (n *nftKind) remove(place) error {
	own := n.rules[slices.IndexFunc(n.rules, func(each *nftables.Rule) bool { return n.kindOf(each) == ownRule })]
	if err := n.conn.DelRule(&nftables.Rule{Table: n.chain.Table, Chain: n.chain, Handle: own.Handle}); err != nil {
		return err
	}
	return n.conn.Flush()
}
