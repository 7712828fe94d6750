// Package safetext keeps foreign text from forging log lines or driving a terminal.
package safetext

import (
	"strconv"
	"strings"
	"unicode"
)

// Line returns text with every unprintable character written as a Go escape.
func Line(text string) string {
	var line strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			line.WriteRune(r)
		} else {
			line.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return line.String()
}
