package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"
)

const dnsTimeout = 30 * time.Second

func resolve(args []string) error {
	return showRecords(func(ctx context.Context) ([]string, error) { return net.DefaultResolver.LookupHost(ctx, args[0]) })
}

func lookup(args []string) error {
	return showRecords(func(ctx context.Context) ([]string, error) {
		return records(ctx, net.DefaultResolver, args[0], args[1])
	})
}

func showRecords(find func(context.Context) ([]string, error)) error {
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(timeout, dnsTimeout))
	defer cancel()
	found, err := find(ctx)
	slices.Sort(found)
	return show(strings.Join(found, " "), err)
}

// records tries the hosts file first for every type but SRV, as Go's resolver does.
func records(ctx context.Context, resolver *net.Resolver, kind, name string) (found []string, err error) {
	switch kind {
	case "A", "AAAA":
		addresses, err := resolver.LookupIP(ctx, map[string]string{"A": "ip4", "AAAA": "ip6"}[kind], name)
		for _, address := range addresses {
			found = append(found, address.String())
		}
		return found, err
	case "SRV":
		_, servers, err := resolver.LookupSRV(ctx, "", "", name)
		for _, server := range servers {
			found = append(found, fmt.Sprintf("%s:%d", server.Target, server.Port))
		}
		return found, err
	case "CNAME":
		canonical, err := resolver.LookupCNAME(ctx, name)
		return []string{canonical}, err
	case "PTR":
		return resolver.LookupAddr(ctx, name)
	}
	return nil, fmt.Errorf("unknown type %q: want A, AAAA, CNAME, PTR or SRV", kind)
}
