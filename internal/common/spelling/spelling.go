// Package spelling finds the known name that a misspelt one was meant to be.
package spelling

import "strings"

// longest is more than the length of any known name.
const longest = 63

// Fold drops the differences of letter case and of "_", "-" and spaces.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == ' ' || r == '\u00a0' {
			return -1
		}
		return r
	}, strings.ToLower(name))
}

// Nearest returns the known name that is closest to name, if one is close
// enough to be a slip.
func Nearest(name string, known []string) (string, bool) {
	name = Fold(name)
	best, bestDistance := "", longest
	for _, candidate := range known {
		allowed := min(1+len(candidate)/6, 3)
		if gap := len(name) - len(candidate); gap > allowed || gap < -allowed || len(name) > longest {
			continue
		}
		if d := distance(Fold(candidate), name); d <= allowed && d < bestDistance {
			best, bestDistance = candidate, d
		}
	}
	return best, best != ""
}

// distance counts insertions, deletions, replacements and swaps of neighbours.
func distance(a, b string) int {
	var rows [3][longest + 1]int
	twoBack, previous, current := &rows[0], &rows[1], &rows[2]
	for j := range len(b) + 1 {
		previous[j] = j
	}
	for i := 1; i <= len(a); i++ {
		current[0] = i
		for j := 1; j <= len(b); j++ {
			replace := previous[j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			current[j] = min(replace, previous[j]+1, current[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				current[j] = min(current[j], twoBack[j-2]+1)
			}
		}
		twoBack, previous, current = previous, current, twoBack
	}
	return previous[len(b)]
}
