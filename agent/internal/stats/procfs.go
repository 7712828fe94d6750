package stats

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// table is a file in /proc whose lines are a name and some numbers.
type table map[string][]uint64

// first is zero for a missing row.
func (t table) first(name string) uint64 {
	if len(t[name]) == 0 {
		return 0
	}
	return t[name][0]
}

func (h *host) table(file ...string) (table, error) {
	content, err := os.ReadFile(h.path("proc", filepath.Join(file...)))
	if err != nil {
		return nil, err
	}
	rows := table{}
	for line := range strings.Lines(string(content)) {
		// The interrupt counts are most of /proc/stat.
		if name, rest, _ := strings.Cut(line, " "); name != "intr" {
			rows[strings.TrimSuffix(name, ":")] = numbers(strings.Fields(rest))
		}
	}
	return rows, nil
}

// numbers parses words up to the first that is not a number.
func numbers(words []string) []uint64 {
	values := make([]uint64, 0, len(words))
	for _, word := range words {
		value, err := strconv.ParseUint(word, 10, 64)
		if err != nil {
			break
		}
		values = append(values, value)
	}
	return values
}
