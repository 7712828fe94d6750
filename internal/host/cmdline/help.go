package cmdline

import (
	"flag"
	"fmt"
	"strings"
)

// Group is one heading of the help. Names lists its flags, with spaces between.
type Group struct{ Title, Names string }

// Help describes the flags that the groups name.
func Help(flags *flag.FlagSet, groups []Group) string {
	var help strings.Builder
	for _, group := range groups {
		fmt.Fprintf(&help, "\n%s:\n", group.Title)
		for name := range strings.FieldsSeq(group.Names) {
			help.WriteString(describeFlag(flags.Lookup(name)))
		}
	}
	return help.String()
}

// describeFlag lays a flag out in two columns.
func describeFlag(f *flag.Flag) string {
	const column, width = 30, 80
	kind, text := flag.UnquoteUsage(f)
	switch f.DefValue {
	case "", "0", "0s", "false":
	default:
		text += " (default\u00a0" + strings.Replace(f.DefValue, "m0s", "m", 1) + ")"
	}
	var lines string
	line := "  -" + f.Name + " " + kind
	for i, word := range strings.Split(text, " ") {
		if word = strings.ReplaceAll(word, "\u00a0", " "); i == 0 && len(line) >= column || len(line)+len(word) >= width {
			lines, line = lines+strings.TrimRight(line, " ")+"\n", ""
		}
		line = fmt.Sprintf("%-*s %s", column, line, word)
	}
	return lines + line + "\n"
}

// Defaults describes all the flags, as package flag does.
func Defaults(flags *flag.FlagSet) string {
	var help strings.Builder
	defer flags.SetOutput(flags.Output())
	flags.SetOutput(&help)
	flags.PrintDefaults()
	return help.String()
}
