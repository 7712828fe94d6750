package worker

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/common/spelling"
)

const sysctlRoot = "/proc/sys"

// checkSysctls finds a name that the kernel does not have. A pod's namespaces have no setting that the machine's lack.
func checkSysctls(sysctls []corev1.Sysctl) error {
	for _, sysctl := range sysctls {
		parts := strings.FieldsFunc(sysctl.Name, func(r rune) bool { return r == '.' || r == '/' })
		dir := sysctlRoot
		for i, part := range parts {
			// The pod's interfaces are not the machine's, and have the settings that all have.
			if i == 3 && len(parts) > 4 && (parts[2] == "conf" || parts[2] == "neigh") {
				part = "lo"
			}
			if _, err := os.Stat(filepath.Join(dir, part)); i > 0 && errors.Is(err, fs.ErrNotExist) {
				return unknownSysctl(sysctl.Name, dir, parts, i)
			} else if err != nil {
				break
			}
			dir = filepath.Join(dir, part)
		}
	}
	return nil
}

func unknownSysctl(name, dir string, parts []string, wrong int) error {
	// With no listing there is only no suggestion.
	entries, _ := os.ReadDir(dir)
	var known []string
	for _, entry := range entries {
		known = append(known, entry.Name())
	}
	if meant, found := spelling.Nearest(parts[wrong], known); found {
		return fmt.Errorf("the kernel has no sysctl %s: did you mean %s?", name, strings.Join(slices.Replace(parts, wrong, wrong+1, meant), "."))
	}
	return fmt.Errorf("the kernel has no sysctl %s: correct the name, or load the module that has it", name)
}
