package footprint

import (
	"slices"
	"testing"
)

func TestOnlyUntouchedPagesOfTheProgramAreDropped(t *testing.T) {
	entry := func(header, anonymous, swap string) string {
		return header + "\nRss: 8 kB\nAnonymous: " + anonymous + " kB\nSwap: " + swap + " kB\nVmFlags: rd ex mr mw me\n"
	}
	all := parseMappings(entry("1000-2000 r-xp 0 fe:00 7 /bin/agent (deleted)", "0", "0") +
		entry("2000-3000 r--p 0 fe:00 7 /bin/agent", "0", "0") +
		entry("3000-4000 r--p 0 fe:00 7 /bin/agent", "4", "0") + // relocated
		entry("4000-5000 r--p 0 fe:00 7 /bin/agent", "0", "4") + // relocated, and swapped out
		entry("5000-6000 rw-p 0 fe:00 7 /bin/agent", "0", "0") +
		entry("6000-7000 r-xp 0 fe:00 8 /lib/libc.so", "0", "0") +
		entry("7000-8000 r-xp 0 00:00 0", "0", "0") +
		"8000-9000 r--p 0 fe:00 7 /bin/agent\n")
	for code, want := range map[uintptr][]uintptr{0x1800: {0x1000, 0x2000}, 0x7800: nil, 0xf000: nil} {
		var got []uintptr
		for _, m := range reloadable(all, code) {
			got = append(got, m.start)
		}
		if !slices.Equal(got, want) {
			t.Errorf("with code at %x: got %x, want %x", code, got, want)
		}
	}
}

func TestThisProgramFindsItsCodeAndOutlivesTheUnmapping(t *testing.T) {
	picked, err := programMappings()
	if err != nil || !slices.ContainsFunc(picked, func(m mapping) bool { return m.permissions == "r-xp" }) {
		t.Fatalf("got %+v, %v; want the code among them", picked, err)
	}
	if err := unmapProgram(); err != nil {
		t.Fatal(err)
	}
}
