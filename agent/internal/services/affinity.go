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

// keepClientSets leaves a table whose rules are flushed with the sets that rules need. Those that stay keep their clients.
func keepClientSets(conn *nftables.Conn, table *nftables.Table, rules Rules) error {
	missing := map[string]bool{}
	for _, route := range rules.Routes {
		for _, endpoint := range route.Endpoints {
			if rules.Affinity > 0 {
				missing[clientsOf(route, endpoint)] = true
			}
		}
	}
	existing, err := setsOf(conn, table)
	if err != nil {
		return err
	}
	for _, set := range existing {
		if !missing[set.Name] {
			conn.DelSet(set)
		}
		delete(missing, set.Name)
	}
	for name := range missing {
		if err := conn.AddSet(&nftables.Set{Table: table, Name: name, KeyType: nftables.TypeIPAddr, Dynamic: true, HasTimeout: true}, nil); err != nil {
			return err
		}
	}
	return nil
}

// setsOf looks for the table first, since the error of GetSets does not tell a missing one from other failures.
func setsOf(conn *nftables.Conn, table *nftables.Table) ([]*nftables.Set, error) {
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
