package systemd

import (
	"regexp"
	"strings"
)

const blanks = " \t\r"

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// Assignment is one variable in an environment file.
type Assignment struct {
	Name, Value string
	Line        int
}

// ParseEnvironment reads the text of an EnvironmentFile. It also returns the
// numbers of the lines that systemd passes over, such as those with `export`.
func ParseEnvironment(text string) (assignments []Assignment, ignored []int) {
	for rest := text; ; {
		if rest = strings.TrimLeft(rest, blanks+"\n"); rest == "" {
			return assignments, ignored
		}
		number := 1 + strings.Count(text[:len(text)-len(rest)], "\n")
		line, next, _ := strings.Cut(rest, "\n")
		name, _, assigns := strings.Cut(line, "=")
		switch trimmed := strings.TrimRight(name, blanks); {
		case line[0] == '#' || line[0] == ';':
		case !assigns || !variableName.MatchString(trimmed):
			ignored = append(ignored, number)
		default:
			var value string
			value, next = cutValue(rest[len(name)+1:])
			assignments = append(assignments, Assignment{Name: trimmed, Value: value, Line: number})
		}
		rest = next
	}
}

// cutValue takes any quoted parts and then a bare one, in which quotes are text.
func cutValue(text string) (value, rest string) {
	for {
		if text = strings.TrimLeft(text, blanks); text == "" {
			return value, ""
		}
		var part string
		switch text[0] {
		case '\'':
			part, text, _ = strings.Cut(text[1:], "'")
		case '"':
			part, text = cutEscaped(text[1:], '"')
		default:
			part, text = cutEscaped(text, '\n')
			return value + part, text
		}
		value += part
	}
}

func cutEscaped(text string, end byte) (part, rest string) {
	var value []byte
	bare, kept := end == '\n', 0
	for ; text != "" && text[0] != end; text = text[1:] {
		escaped := text[0] == '\\' && len(text) > 1 && (bare || strings.Contains("\"\\`$\n", text[1:2]))
		if escaped {
			text = text[1:]
		}
		if !escaped || text[0] != '\n' {
			value = append(value, text[0])
		}
		if escaped || !bare || !strings.Contains(blanks, text[:1]) {
			kept = len(value)
		}
	}
	return string(value[:kept]), strings.TrimPrefix(text, string(end))
}
