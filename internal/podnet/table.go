package podnet

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

const (
	// socketBuffer is a limit, and takes no memory. A transaction must fit, and so must its echo.
	socketBuffer = 512 << 20
	// elementsPerMessage fit in a netlink attribute.
	elementsPerMessage = 256
)

// layout is the content of the table, by name.
type layout struct {
	chains map[string]chain
	sets   map[string]*set
}

type chain struct {
	// hook is nil unless it is a base chain.
	hook *nftables.Chain
	// source is all that its rules are made from. They are built only if it has changed.
	source string
	build  func() []rule
}

type set struct {
	nftables.Set
	elements []element
}

// element is a fraction of the size of the library's, and each change lays them all out anew.
type element struct {
	key         []byte
	intervalEnd bool
	verdict     *expr.Verdict
}

// contents is what the kernel's table has. Of a chain that was read back, only the number of rules is known.
type contents struct {
	chains map[string]written
	sets   map[string]map[elementKey]bool
	// dormant is set if somebody has switched the table off.
	dormant bool
}

type written struct {
	source string
	rules  int
}

type elementKey struct {
	key         string
	intervalEnd bool
}

// table writes the difference between two layouts, in one transaction.
type table struct {
	*nftables.Table
	// conn lasts, as closing one waits for the kernel to free what a transaction has replaced.
	conn   *nftables.Conn
	socket *netlink.Conn
	// has is nil while it is not known.
	has *contents
	// generation is that of all the host's rules when has was last known to be true.
	generation uint32
}

func newTable(name string) table {
	return table{Table: &nftables.Table{Family: nftables.TableFamilyIPv4, Name: name}}
}

func (t *table) dial() (err error) {
	if t.conn == nil {
		t.conn, err = nftables.New(nftables.AsLasting(), nftables.WithSockOptions(func(socket *netlink.Conn) error {
			t.socket = socket
			return errors.Join(socket.SetReadBuffer(socketBuffer), socket.SetWriteBuffer(socketBuffer))
		}))
	}
	return err
}

// hangUp follows each failure too, which may leave replies unread.
func (t *table) hangUp() {
	if t.conn != nil {
		_ = t.conn.CloseLasting()
	}
	t.conn, t.has = nil, nil
}

func (t *table) doubt() { t.has = nil }

// write reports whether it had to replace every rule, for not knowing them.
func (t *table) write(next layout) (rewritten bool, err error) {
	if t.has != nil && t.send(next) == nil {
		return false, nil
	}
	t.hangUp()
	if err = t.dial(); err == nil {
		if t.generation, err = t.currentGeneration(); err == nil {
			t.has, err = t.read()
		}
	}
	if err == nil {
		err = t.send(next)
	}
	if err != nil {
		t.hangUp()
	}
	return true, err
}

func (t *table) send(next layout) error {
	if t.has.dormant {
		// The kernel does not wake a table and add hooks to it in one transaction.
		t.conn.DelTable(t.Table)
		t.has = &contents{}
	}
	conn, has := t.conn, t.has
	now := &contents{chains: make(map[string]written, len(next.chains)), sets: make(map[string]map[elementKey]bool, len(next.sets))}
	changes := 0
	if len(has.chains) == 0 {
		conn.AddTable(t.Table)
	}
	// Chains stay while they are needed, as a packet can find a new one still empty.
	stale := map[string]*nftables.Chain{}
	for name, wanted := range next.chains {
		before, exists := has.chains[name]
		if now.chains[name] = before; before.source == wanted.source {
			continue
		}
		stale[name] = &nftables.Chain{}
		if wanted.hook != nil {
			*stale[name] = *wanted.hook
		}
		if stale[name].Table, stale[name].Name = t.Table, name; exists {
			conn.FlushChain(stale[name])
		} else {
			conn.AddChain(stale[name])
		}
	}
	for name, wanted := range next.sets {
		keys, count, err := t.sendSet(name, wanted)
		if err != nil {
			return err
		}
		now.sets[name], changes = keys, changes+count
	}
	for name, target := range stale {
		rules := next.chains[name].build()
		for _, each := range rules {
			conn.AddRule(&nftables.Rule{Table: t.Table, Chain: target, Exprs: []expr.Any(each)})
		}
		now.chains[name] = written{next.chains[name].source, len(rules)}
	}
	if changes += len(stale) + t.sendRemovals(next); changes == 0 {
		return nil
	}
	if err := conn.Flush(); err != nil {
		return err
	}
	t.has = now
	t.generation++
	return nil
}

func (t *table) sendSet(name string, wanted *set) (keys map[elementKey]bool, changes int, err error) {
	wanted.Table, wanted.Name = t.Table, name
	before, exists := t.has.sets[name]
	if !exists {
		// The library's own numbering is not safe for two tables at once. Rules name their sets.
		wanted.ID = 1
		changes, err = 1, t.conn.AddSet(&wanted.Set, nil)
	}
	keys = make(map[elementKey]bool, len(wanted.elements))
	var added, removed []nftables.SetElement
	for _, each := range wanted.elements {
		if key := (elementKey{string(each.key), each.intervalEnd}); !keys[key] {
			if keys[key] = true; !before[key] {
				added = append(added, nftables.SetElement{Key: each.key, IntervalEnd: each.intervalEnd, VerdictData: each.verdict})
			}
		}
	}
	for key := range before {
		if !keys[key] {
			removed = append(removed, nftables.SetElement{Key: []byte(key.key), IntervalEnd: key.intervalEnd})
		}
	}
	for some := range slices.Chunk(removed, elementsPerMessage) {
		err = errors.Join(err, t.conn.SetDeleteElements(&wanted.Set, some))
	}
	for some := range slices.Chunk(added, elementsPerMessage) {
		err = errors.Join(err, t.conn.SetAddElements(&wanted.Set, some))
	}
	return keys, changes + len(added) + len(removed), err
}

// sendRemovals empties the chains first, since nothing can go while a rule refers to it.
func (t *table) sendRemovals(next layout) (changes int) {
	var chains []*nftables.Chain
	for name := range t.has.chains {
		if _, wanted := next.chains[name]; !wanted {
			chains = append(chains, &nftables.Chain{Table: t.Table, Name: name})
			t.conn.FlushChain(chains[len(chains)-1])
		}
	}
	for name := range t.has.sets {
		if _, wanted := next.sets[name]; !wanted {
			t.conn.DelSet(&nftables.Set{Table: t.Table, Name: name})
			changes++
		}
	}
	for _, gone := range chains {
		t.conn.DelChain(gone)
	}
	return changes + len(chains)
}

// find returns nil if the kernel has no such table.
func (t *table) find() (*nftables.Table, error) {
	tables, err := t.conn.ListTablesOfFamily(t.Family)
	if i := slices.IndexFunc(tables, func(found *nftables.Table) bool { return found.Name == t.Name }); i >= 0 {
		return tables[i], nil
	}
	return nil, err
}

func (t *table) read() (*contents, error) {
	found := &contents{chains: map[string]written{}, sets: map[string]map[elementKey]bool{}}
	listing, err := t.find()
	if listing == nil {
		return found, err
	}
	found.dormant = listing.Flags != 0
	chains, err := t.conn.ListChainsOfTableFamily(t.Family)
	if err != nil {
		return nil, err
	}
	for _, each := range chains {
		if each.Table.Name == t.Name {
			found.chains[each.Name] = written{}
		}
	}
	if err := t.countRules(found.chains); err != nil {
		return nil, err
	}
	sets, err := t.conn.GetSets(t.Table)
	for _, each := range sets {
		// What the kernel remembers of clients is its own.
		if found.sets[each.Name] = map[elementKey]bool{}; each.HasTimeout || each.Anonymous {
			if each.Anonymous {
				delete(found.sets, each.Name)
			}
			continue
		}
		elements, err := t.conn.GetSetElements(each)
		if err != nil {
			return nil, err
		}
		for _, element := range elements {
			found.sets[each.Name][elementKey{string(element.Key), element.IntervalEnd}] = true
		}
	}
	return found, err
}

// check reports whether anybody else has changed the host's rules, and if so whether the table is still whole.
func (t *table) check() (touched, intact bool) {
	if t.has == nil {
		return true, false
	}
	generation, err := t.currentGeneration()
	if err == nil && generation == t.generation {
		return false, true
	}
	var found *contents
	if err == nil {
		found, err = t.read()
	}
	if err != nil || found.dormant || !maps.EqualFunc(found.chains, t.has.chains, func(a, b written) bool { return a.rules == b.rules }) || !maps.EqualFunc(found.sets, t.has.sets, maps.Equal) {
		t.hangUp()
		// After an error, the write that follows says why, if that lasts.
		return true, false
	}
	t.generation = generation
	return true, true
}

// ask makes a request that the library has no call for, and returns one attribute of each reply.
func (t *table) ask(what int, flags netlink.HeaderFlags, wanted uint16, filter ...netlink.Attribute) (values [][]byte, err error) {
	header := []byte{byte(t.Family), unix.NFNETLINK_V0, 0, 0}
	encoded, _ := netlink.MarshalAttributes(filter)
	replies, err := t.socket.Execute(netlink.Message{
		Header: netlink.Header{Type: netlink.HeaderType(unix.NFNL_SUBSYS_NFTABLES<<8 | what), Flags: netlink.Request | flags}, Data: append(header, encoded...),
	})
	for _, reply := range replies {
		for each, err := netlink.NewAttributeDecoder(reply.Data[len(header):]); err == nil && each.Next(); {
			if each.Type() == wanted {
				values = append(values, each.Bytes())
			}
		}
	}
	return values, err
}

// currentGeneration counts the transactions of the whole host.
func (t *table) currentGeneration() (uint32, error) {
	values, err := t.ask(unix.NFT_MSG_GETGEN, 0, unix.NFTA_GEN_ID)
	if len(values) != 1 {
		return 0, errors.Join(errors.New("the kernel tells no generation of its rules"), err)
	}
	return binary.BigEndian.Uint32(values[0]), err
}

func (t *table) countRules(chains map[string]written) error {
	names, err := t.ask(unix.NFT_MSG_GETRULE, netlink.Dump, unix.NFTA_RULE_CHAIN, netlink.Attribute{Type: unix.NFTA_RULE_TABLE, Data: append([]byte(t.Name), 0)})
	for _, name := range names {
		name := unix.ByteSliceToString(name)
		chains[name] = written{rules: chains[name].rules + 1}
	}
	return err
}

// linkedPods returns a pod for each link that the kernel's table names.
func (t *table) linkedPods() (pods []Pod) {
	if t.dial() != nil {
		return nil
	}
	if found, err := t.read(); err == nil {
		for link := range found.sets[setLinks] {
			pods = append(pods, Pod{Link: strings.TrimRight(link.key, "\x00")})
		}
	}
	return pods
}

func (t *table) remove() error {
	t.hangUp()
	defer t.hangUp()
	if err := t.dial(); err != nil {
		return err
	}
	if found, err := t.find(); found == nil {
		return err
	}
	t.conn.DelTable(t.Table)
	return t.conn.Flush()
}
