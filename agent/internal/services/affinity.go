package services

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
)

func affinityOf(service *corev1.Service) time.Duration {
	if service.Spec.SessionAffinity != corev1.ServiceAffinityClientIP {
		return 0
	}
	return time.Duration(*service.Spec.SessionAffinityConfig.ClientIP.TimeoutSeconds) * time.Second
}

// clientsOf names the set in which the kernel remembers the clients of one endpoint.
func clientsOf(route Route, endpoint netip.AddrPort) string {
	return fmt.Sprintf("clients-%s-%d-%s-%d", route.Protocol, route.Port, endpoint.Addr(), endpoint.Port())
}

// changesToClientSets compares the table's sets with those that rules need. The others stay, with their clients.
func changesToClientSets(table *nftables.Table, rules Rules) (stale, missing []*nftables.Set, err error) {
	wanted := map[string]bool{}
	if rules.Affinity > 0 {
		for _, route := range rules.Routes {
			for _, endpoint := range route.Endpoints {
				wanted[clientsOf(route, endpoint)] = true
			}
		}
	}
	existing, err := setsOf(table)
	for _, set := range existing {
		if !wanted[set.Name] {
			stale = append(stale, set)
		}
		delete(wanted, set.Name)
	}
	for name := range wanted {
		missing = append(missing, &nftables.Set{Table: table, Name: name, KeyType: nftables.TypeIPAddr, Dynamic: true, HasTimeout: true})
	}
	return stale, missing, err
}

// setsOf looks for the table first, since the error of GetSets does not tell a missing one from other failures.
func setsOf(table *nftables.Table) ([]*nftables.Set, error) {
	var conn nftables.Conn
	tables, err := conn.ListTablesOfFamily(table.Family)
	if err != nil || !slices.ContainsFunc(tables, func(found *nftables.Table) bool { return found.Name == table.Name }) {
		return nil, err
	}
	return conn.GetSets(table)
}

// affinityRules send a known client where it went before, and share out and remember the others.
// A client that finds a set full matches none of them.
func affinityRules(route Route, affinity time.Duration) (rules [][]expr.Any) {
	var newcomers [][]expr.Any
	for i, endpoint := range route.Endpoints {
		set, client := clientsOf(route, endpoint), loadAddress(sourceAddress)
		stick := append([]expr.Any{&expr.Dynset{SrcRegKey: 1, SetName: set, Operation: unix.NFT_DYNSET_OP_UPDATE, Timeout: affinity}}, sendTo(endpoint)...)
		rules = append(rules, slices.Concat(matchPort(route), []expr.Any{client, &expr.Lookup{SourceRegister: 1, SetName: set}}, stick))
		newcomers = append(newcomers, slices.Concat(matchPort(route), oneIn(len(route.Endpoints)-i), []expr.Any{client}, stick))
	}
	return append(rules, newcomers...)
}
