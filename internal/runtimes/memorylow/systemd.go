package memorylow

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path"
	"slices"
	"time"
)

const systemctlTimeout = 20 * time.Second

// isUnit says that a cgroup is the system manager's: a unit with only slices above it.
func isUnit(cgroup string) bool {
	for above := path.Dir(cgroup); above != "/"; above = path.Dir(above) {
		if path.Ext(above) != ".slice" {
			return false
		}
	}
	return slices.Contains([]string{".slice", ".service", ".scope"}, path.Ext(cgroup))
}

// setUnit makes a setting that outlasts a reload, but not the boot.
func setUnit(unit string, low uint64) error {
	ctx, cancel := context.WithTimeout(context.Background(), systemctlTimeout)
	defer cancel()
	output, err := exec.CommandContext(ctx, "systemctl", "set-property", "--runtime", "--", unit, fmt.Sprint("MemoryLow=", low)).CombinedOutput()
	if err != nil {
		return fmt.Errorf("systemctl set-property: %w: %s", err, bytes.TrimSpace(output))
	}
	return nil
}
