package validate

import (
	"strings"

	"podagent/manifests/internal/report"
)

const (
	lowerAndDigits = "abcdefghijklmnopqrstuvwxyz0123456789"
	alphanumerics  = lowerAndDigits + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// nameRule is a form of name. All are safe in paths and in Docker's names.
type nameRule struct {
	longest     int
	matches     func(string) bool
	description string
}

var (
	podName = nameRule{253, isSubdomain, `letters, digits, "-" and ".", with a letter or digit at each end and around each "."`}
	label   = nameRule{63, isLabel, `letters, digits and "-", with a letter or digit at each end`}

	namespaceName = nameRule{63, func(name string) bool {
		return isLabel(name) && name == strings.ToLower(name)
	}, `lower-case letters, digits and "-", with a letter or digit at each end`}

	uid = nameRule{64, func(name string) bool {
		return isLabel(strings.TrimRight(name, "-"))
	}, `letters, digits and "-", starting with a letter or digit`}
)

func isLabel(name string) bool {
	return name != "" && name[0] != '-' && name[len(name)-1] != '-' && strings.Trim(name, alphanumerics+"-") == ""
}

func isSubdomain(name string) bool {
	for part := range strings.SplitSeq(name, ".") {
		if !isLabel(part) {
			return false
		}
	}
	return true
}

func (v *validator) name(path *report.Path, name string, rule nameRule) {
	switch {
	case name == "":
		v.Errorf(path, "is required")
	case len(name) > rule.longest:
		v.Errorf(path, "must be at most %d characters long", rule.longest)
	case !rule.matches(name):
		v.Errorf(path, "%s must be %s", report.Quote(name), rule.description)
	}
}

// uniqueLabel checks the name of the list entry at path, and adds it to taken.
func (v *validator) uniqueLabel(path *report.Path, name string, taken map[string]*report.Path) {
	v.name(path.Key("name"), name, label)
	if first, found := taken[name]; found {
		v.Errorf(path.Key("name"), "%s is already the name of %s", report.Quote(name), v.Name(first))
		return
	}
	taken[name] = path
}
