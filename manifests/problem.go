package manifests

import (
	"strconv"

	"podagent/internal/parse/report"
)

// Problem is one error or warning. Line and Field are zero when it concerns
// the input as a whole.
type Problem struct {
	Origin string `json:"origin"`
	Line   int    `json:"line,omitempty"`
	// Field is the path as the input spells it, such as containers[0].image.
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
}

// String gives "origin:line: field: message".
func (p Problem) String() string {
	text := p.Origin
	if p.Line > 0 {
		text += ":" + strconv.Itoa(p.Line)
	}
	if p.Field != "" {
		text += ": " + p.Field
	}
	return text + ": " + p.Message
}

func problems(origin string, entries []report.Entry) []Problem {
	var converted []Problem
	for _, entry := range entries {
		converted = append(converted, Problem{Origin: origin, Line: entry.Line, Field: entry.Field, Message: entry.Message})
	}
	return converted
}
