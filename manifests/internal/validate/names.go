package validate

import (
	"slices"
	"strings"

	"podagent/manifests/internal/report"
)

const (
	lowerAndDigits = "abcdefghijklmnopqrstuvwxyz0123456789"
	alphanumerics  = lowerAndDigits + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// nameRule is a form of name. Apart from a sysctl's, all are safe as one element
// of a path and in Docker's names.
type nameRule struct {
	longest     int
	matches     func(string) bool
	description string
}

const plainForm = `letters, digits, "-", "_" and ".", starting with a letter or digit`

var (
	objectName = nameRule{253, isPlain, plainForm}
	shortName  = nameRule{63, isPlain, plainForm}
	// volumeName is long because podman makes one out of a whole host path.
	volumeName = nameRule{200, isPlain, plainForm}
	label      = nameRule{63, isLabel, `letters, digits and "-", with a letter or digit at each end`}

	sysctlName = nameRule{253, func(name string) bool {
		return !slices.ContainsFunc(strings.Split(strings.ReplaceAll(name, "/", "."), "."), func(part string) bool { return !isPlain(part) })
	}, `words joined by "." or "/", such as net.core.somaxconn`}

	dnsLabel = nameRule{63, func(name string) bool {
		return isLabel(name) && name == strings.ToLower(name)
	}, `lower-case letters, digits and "-", with a letter or digit at each end`}

	uid = nameRule{64, func(name string) bool {
		return isLabel(strings.TrimRight(name, "-"))
	}, `letters, digits and "-", starting with a letter or digit`}
)

func isLabel(name string) bool {
	return name != "" && name[0] != '-' && name[len(name)-1] != '-' && strings.Trim(name, alphanumerics+"-") == ""
}

// isPlain is podman's rule for names, which takes in those of Kubernetes.
func isPlain(name string) bool {
	return name != "" && strings.IndexByte(alphanumerics, name[0]) >= 0 && strings.Trim(name, alphanumerics+"-_.") == ""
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

// uniqueName checks the name of the list entry at path, and adds it to taken.
func (v *validator) uniqueName(path *report.Path, name string, rule nameRule, taken map[string]*report.Path) {
	v.name(path.Key("name"), name, rule)
	if first, found := taken[name]; found {
		v.Errorf(path.Key("name"), "%s is already the name of %s", report.Quote(name), v.Name(first))
		return
	}
	taken[name] = path
}
