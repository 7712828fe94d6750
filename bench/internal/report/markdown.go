package report

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
)

// Table returns Markdown that also reads well on a terminal. The first row is the heading.
func Table(rows ...[]string) string {
	var text strings.Builder
	aligned := tabwriter.NewWriter(&text, 0, 0, 1, ' ', 0)
	for _, row := range slices.Insert(slices.Clone(rows), 1, slices.Repeat([]string{"---"}, len(rows[0]))) {
		for _, cell := range row {
			fmt.Fprintf(aligned, "| %s\t", strings.ReplaceAll(cell, "|", `\|`))
		}
		fmt.Fprintln(aligned, "|")
	}
	aligned.Flush()
	return text.String()
}

// section leaves out the columns that are empty, and all of a table that has no rows.
func section(title string, heading []string, rows [][]string) string {
	if len(rows) == 0 {
		return ""
	}
	table := make([][]string, 1+len(rows))
	for i := range heading {
		if slices.ContainsFunc(rows, func(row []string) bool { return row[i] != "" }) {
			for r, row := range slices.Concat([][]string{heading}, rows) {
				table[r] = append(table[r], row[i])
			}
		}
	}
	return "\n### " + title + "\n\n" + Table(table...)
}
