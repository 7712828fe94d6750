package document

import (
	"bytes"
	"sort"
	"strconv"
	"strings"
)

const tabAdvice = "this line is indented with a tab; use spaces"

// explain turns an error of the YAML library, which is only text, into a line
// and a cause.
func explain(err error, part section, used *usage) *Error {
	reported, cause := splitError(err)
	if strings.HasPrefix(cause, "exceeded max depth") {
		return checkDepth(part.firstLine+max(reported, 1)-1, maxDepth+1)
	}
	var ends []int
	if len(part.text) <= maxReparse {
		ends = lineEnds(part.text)
	}
	index := firstFailingLine(part.text, ends, err, used)
	if index < 0 {
		index = max(reported, 1) - 1
	}
	// Stray text often breaks only a later line than its own.
	for _, suspect := range []int{index, index - 1, 0} {
		if stray := strayText(lineText(part.text, suspect)); stray != "" {
			return syntaxError(part.firstLine+suspect, stray)
		}
	}
	return syntaxError(part.firstLine+index, advise(cause))
}

func syntaxError(line int, cause string) *Error {
	return &Error{Line: line, Message: "cannot parse YAML: " + cause, syntax: true}
}

// strayText describes what editors and web pages leave in a line, if anything.
func strayText(line string) string {
	content := strings.TrimLeft(line, " \t-")
	switch {
	case strings.TrimSpace(content) == "" || content[0] == '#':
		return ""
	case strings.Contains(line[:len(line)-len(content)], "\t"):
		return tabAdvice
	case strings.HasPrefix(content, "\u00a0") || strings.Contains(content, ":\u00a0"):
		return "this line has a no-break space; use plain spaces"
	case strings.HasPrefix(line, "```"):
		return "this line is a Markdown code fence; remove it"
	case strings.HasPrefix(content, "// "):
		return `a comment starts with "#", not "//"`
	}
	return ""
}

func splitError(err error) (line int, cause string) {
	cause = strings.TrimPrefix(err.Error(), "yaml: ")
	if rest, found := strings.CutPrefix(cause, "line "); found {
		number, after, _ := strings.Cut(rest, ": ")
		if line, err := strconv.Atoi(number); err == nil {
			return line, after
		}
	}
	return 0, cause
}

func lineEnds(text []byte) []int {
	var ends []int
	end := 0
	for line := range bytes.Lines(text) {
		end += len(line)
		ends = append(ends, end)
	}
	return ends
}

func lineText(text []byte, index int) string {
	for line := range bytes.Lines(text) {
		if index == 0 {
			return string(line)
		}
		index--
	}
	return ""
}

// firstFailingLine finds the shortest run of lines that fails as the whole
// does, because the library names the line where the enclosing block began.
// It returns -1 when that would take too long.
func firstFailingLine(text []byte, ends []int, whole error, used *usage) int {
	_, cause := splitError(whole)
	// An open bracket fails in the same words wherever the text is cut, so
	// there the line of the bracket has to agree as well.
	inBrackets := strings.Contains(cause, "','")
	index := sort.Search(len(ends)-1, func(i int) bool {
		if used.reparsed += ends[i]; used.reparsed > maxReparse {
			return true
		}
		_, err := parseYAML(text[:ends[i]])
		if err == nil {
			return false
		}
		_, partCause := splitError(err)
		return partCause == cause && (!inBrackets || err.Error() == whole.Error())
	})
	if len(ends) == 0 || used.reparsed > maxReparse {
		return -1
	}
	return index
}

func advise(cause string) string {
	switch {
	case strings.Contains(cause, "tab character"):
		return tabAdvice
	case cause == "found character that cannot start any token":
		return cause + `; remove any tab, and quote text that starts with "@", "%" or a backtick`
	case strings.HasPrefix(cause, "unknown anchor"):
		// The library's message holds the name, which may be a password.
		return `an alias names no anchor in this document; quote text that starts with "*"`
	case strings.HasPrefix(cause, "mapping values are not allowed"):
		return `unexpected ":"; check the indentation, and quote text that contains ": "`
	case cause == "did not find expected key" || cause == "did not find expected '-' indicator":
		return cause + "; check the indentation and quotes"
	case cause == "found unexpected end of stream":
		return "a quote is never closed"
	case cause == "did not find expected <document start>":
		return `text follows the end of the document; check the indentation, or put "---" between documents`
	}
	return cause
}
