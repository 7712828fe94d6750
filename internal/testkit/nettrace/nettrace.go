// Package nettrace asks the kernel what agents have left in a machine's network.
package nettrace

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/nftables"
	"github.com/vishvananda/netlink"

	"podagent/internal/host/netns"
)

const (
	// namePrefix begins the name of an agent's table and bridge, and the comment of its rules in iptables.
	namePrefix = "podagent-"
	vethPrefix = "vethp"
)

// Traces is what all the agents of a machine have made. Its lists are sorted.
type Traces struct {
	Bridges []string
	// Veths has the addresses that are routed to each pod's link.
	Veths  map[string][]string
	Tables map[string]Table
	// Firewall has their rules in iptables.
	Firewall []string
}

// Table counts what one holds.
type Table struct{ Chains, Rules, Sets, Elements int }

// Empty reports whether there is no trace.
func (t Traces) Empty() bool { return len(t.Bridges)+len(t.Veths)+len(t.Tables)+len(t.Firewall) == 0 }

// Machine is the network namespace of a process.
type Machine struct {
	testing.TB
	PID int
}

func (m Machine) do(work func() error) error {
	namespace, err := netns.OpenPath(fmt.Sprintf("/proc/%d/ns/net", m.PID))
	if err != nil {
		return err
	}
	defer namespace.Close()
	return netns.Do(namespace, work)
}

func (m Machine) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatalf("cannot get at the network of process %d: %v", m.PID, err)
	}
}

// Traces tries again if something goes while it is read.
func (m Machine) Traces() (traces Traces) {
	m.Helper()
	var err error
	for range 10 {
		traces = Traces{Veths: map[string][]string{}, Tables: map[string]Table{}}
		for _, read := range []func() error{traces.readLinks, traces.readTables, traces.readFirewall} {
			if err = m.do(read); err != nil {
				break
			}
		}
		if err == nil {
			break
		}
	}
	m.must(err)
	return traces
}

func (t *Traces) readLinks() error {
	links, err := netlink.LinkList()
	if err != nil {
		return err
	}
	routes, err := netlink.RouteList(nil, netlink.FAMILY_V4)
	for _, link := range links {
		switch name := link.Attrs().Name; {
		case strings.HasPrefix(name, namePrefix):
			t.Bridges = append(t.Bridges, name)
		case strings.HasPrefix(name, vethPrefix):
			t.Veths[name] = nil
			for _, route := range routes {
				if route.LinkIndex == link.Attrs().Index {
					t.Veths[name] = append(t.Veths[name], route.Dst.IP.String())
				}
			}
		}
	}
	slices.Sort(t.Bridges)
	return err
}

func tables(conn *nftables.Conn) ([]*nftables.Table, error) {
	all, err := conn.ListTables()
	return slices.DeleteFunc(all, func(table *nftables.Table) bool { return !strings.HasPrefix(table.Name, namePrefix) }), err
}

func (t *Traces) readTables() error {
	conn, err := nftables.New(nftables.AsLasting())
	if err != nil {
		return err
	}
	defer func() { _ = conn.CloseLasting() }()
	all, err := tables(conn)
	for _, table := range all {
		if t.Tables[table.Name], err = count(conn, table); err != nil {
			break
		}
	}
	return err
}

func count(conn *nftables.Conn, table *nftables.Table) (size Table, err error) {
	chains, err := conn.ListChains()
	if err != nil {
		return size, err
	}
	for _, chain := range chains {
		if chain.Table.Name == table.Name {
			rules, err := conn.GetRules(table, chain)
			if err != nil {
				return size, err
			}
			size.Chains, size.Rules = size.Chains+1, size.Rules+len(rules)
		}
	}
	sets, err := conn.GetSets(table)
	for _, set := range sets {
		elements, err := conn.GetSetElements(set)
		if err != nil {
			return size, err
		}
		size.Sets, size.Elements = size.Sets+1, size.Elements+len(elements)
	}
	return size, err
}

var ownRule = regexp.MustCompile(`(?m)^-A .*--comment "?` + namePrefix + `.*`)

// readFirewall starts its child from the thread that is in the namespace.
func (t *Traces) readFirewall() error {
	saved, err := exec.Command("iptables-save").Output()
	t.Firewall = slices.Sorted(slices.Values(ownRule.FindAllString(string(saved), -1)))
	return err
}

// DeleteTables does to the agents' tables what a reload of the host's firewall does.
func (m Machine) DeleteTables() {
	m.Helper()
	m.must(m.do(func() error {
		conn := &nftables.Conn{}
		all, err := tables(conn)
		if err != nil {
			return err
		}
		for _, table := range all {
			conn.DelTable(table)
		}
		return conn.Flush()
	}))
}

var listener = regexp.MustCompile(`(?m)^ *\d+: \w+:(\w+) \w+:\w+ 0A `)

// Listening returns the TCP ports that any process holds, sorted.
func (m Machine) Listening() (ports []int) {
	m.Helper()
	sockets, err := os.ReadFile(fmt.Sprintf("/proc/%d/net/tcp", m.PID))
	m.must(err)
	// The kernel may have no IPv6.
	more, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/tcp6", m.PID))
	for _, match := range listener.FindAllStringSubmatch(string(sockets)+string(more), -1) {
		port, err := strconv.ParseUint(match[1], 16, 16)
		m.must(err)
		ports = append(ports, int(port))
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}
