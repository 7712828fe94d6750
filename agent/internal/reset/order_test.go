package reset

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"podagent/internal/host/tcptable"
)

// A pod is a letter, then * if it is exposed, ! for a higher priority, and > with the pods that it has called.
func TestWaves(t *testing.T) {
	address := func(name rune) netip.AddrPort { return anyPort(netip.AddrFrom4([4]byte{10, 0, 0, byte(name)})) }
	for pods, want := range map[string]string{
		"a b c":               "abc",
		"a* b c*":             "b ac",
		"a*>b b*>c c*":        "a b c",
		"a>b b":               "a b",
		"a*>b b* c*>d d* e":   "e ac bd",
		"a*>b b*>a":           "ab",
		"a*>b b*>c c*>bd d*":  "a bc d",
		"a*>a b*>a":           "b a",
		"a! b* c":             "c b a",
		"a!>b b":              "b a",
		"a*>b b*!>c c* d*>z":  "ad c b",
		"a>b b>c c>a d>e e>d": "abcde",
	} {
		var members []*member
		for word := range strings.FieldsSeq(pods) {
			marks, servers, _ := strings.Cut(word, ">")
			m := &member{standing: standing{
				priority: int32(strings.Count(marks, "!")), exposed: strings.Contains(marks, "*"),
				addresses: []netip.AddrPort{address(rune(word[0]))}, calls: map[netip.AddrPort]bool{},
			}}
			m.Name = word[:1]
			for _, server := range servers {
				m.calls[address(server)] = true
			}
			members = append(members, m)
		}
		var got []string
		for _, wave := range waves(members) {
			var names []string
			for _, m := range wave {
				names = append(names, m.Name)
			}
			slices.Sort(names)
			got = append(got, strings.Join(names, ""))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: stopped as %q, want %q", pods, got, want)
		}
	}
}

func TestOnlyWhoHasCalledIsAClient(t *testing.T) {
	end := netip.MustParseAddrPort
	got := outgoing([]tcptable.Socket{
		{Local: end("10.0.0.1:80"), Remote: end("10.0.0.2:40000"), State: tcptable.Established},
		{Local: end("[::]:80"), Remote: end("[::]:0"), State: tcptable.Listening},
		{Local: end("10.0.0.1:40001"), Remote: end("10.0.0.3:5432"), State: tcptable.Established},
		{Local: end("10.0.0.1:40002"), Remote: end("10.0.0.4:5432"), State: 6},
	})
	if !maps.Equal(got, map[netip.AddrPort]bool{end("10.0.0.3:5432"): true, end("10.0.0.3:0"): true}) {
		t.Errorf("it has called %v", got)
	}
}
