package podnet

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func span(text string) AddressRange {
	first, last, _ := strings.Cut(text, "-")
	return AddressRange{netip.MustParseAddr(first), netip.MustParseAddr(last)}
}

func spans(text string) (ranges []AddressRange) {
	for each := range strings.FieldsSeq(text) {
		ranges = append(ranges, span(each))
	}
	return ranges
}

func TestSubnetIsDivided(t *testing.T) {
	for prefix, want := range map[string]string{
		"10.0.0.0/24": "10.0.0.4-10.0.0.191 10.0.0.192-10.0.0.254",
		"10.0.0.0/20": "10.0.0.4-10.0.11.255 10.0.12.0-10.0.15.254",
		"10.0.0.0/16": "10.0.0.4-10.0.251.254 10.0.251.255-10.0.255.254",
		"10.0.0.0/8":  "10.0.0.4-10.0.251.254 10.0.251.255-10.0.255.254",
	} {
		subnet := Subnet{netip.MustParsePrefix(prefix)}
		if got := []AddressRange{subnet.Pods(), subnet.Services()}; !slices.Equal(got, spans(want)) {
			t.Errorf("%s: got %v, want %s", prefix, got, want)
		}
		if got := subnet.Gateway().String() + " " + subnet.Relay().String() + " " + subnet.DNS().String(); got != "10.0.0.1 10.0.0.2 10.0.0.3" {
			t.Errorf("%s: the host has %s", prefix, got)
		}
	}
}

func TestRangeOf(t *testing.T) {
	for prefix, want := range map[string]string{"0.0.0.0/0": "0.0.0.0-255.255.255.255", "10.1.2.3/23": "10.1.2.0-10.1.3.255", "10.1.2.3/32": "10.1.2.3-10.1.2.3"} {
		got := RangeOf(netip.MustParsePrefix(prefix))
		if got != span(want) {
			t.Errorf("%s: got %v, want %s", prefix, got, want)
		}
		for address, want := range map[netip.Addr]bool{got.First: true, got.Last: true, got.First.Prev(): false, got.Last.Next(): false, netip.IPv6Loopback(): false} {
			if got.Contains(address) != want {
				t.Errorf("%s contains %s: want %t", prefix, address, want)
			}
		}
	}
}

func TestPickTakesEachAddressOnce(t *testing.T) {
	pool, taken := span("10.0.0.250-10.0.1.3"), map[netip.Addr]bool{}
	isTaken := func(address netip.Addr) bool { return taken[address] }
	if web, again, db := pool.Pick("web", isTaken), pool.Pick("web", isTaken), pool.Pick("db", isTaken); web != again || web == db {
		t.Errorf("web got %s and then %s, and db got %s", web, again, db)
	}
	for range 10 {
		address := pool.Pick("web", isTaken)
		if !pool.Contains(address) || taken[address] {
			t.Fatalf("got %s after %v", address, taken)
		}
		taken[address] = true
	}
	if address := pool.Pick("web", isTaken); address.IsValid() {
		t.Errorf("got %s from a full range", address)
	}
}

func TestMerge(t *testing.T) {
	for given, want := range map[string]string{
		"":                                "",
		"1.0.0.7-1.0.0.9 1.0.0.1-1.0.0.5": "1.0.0.1-1.0.0.5 1.0.0.7-1.0.0.9",
		"1.0.0.6-1.0.0.9 1.0.0.1-1.0.0.5": "1.0.0.1-1.0.0.9",
		"1.0.0.1-1.0.0.5 1.0.0.2-1.0.0.3 1.0.0.5-1.0.0.6": "1.0.0.1-1.0.0.6",
		"0.0.0.0-255.255.255.255 9.0.0.1-9.0.0.2":         "0.0.0.0-255.255.255.255",
	} {
		if got := Merge(spans(given)); !slices.Equal(got, spans(want)) {
			t.Errorf("%s: got %v, want %s", given, got, want)
		}
	}
}
