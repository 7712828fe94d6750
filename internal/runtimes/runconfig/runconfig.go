// Package runconfig puts parts of a container's config into the form that every
// runtime takes.
package runconfig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
)

// CPUPeriod is the period of a CPU quota, in microseconds.
const CPUPeriod = 100_000

// The kernel's bounds.
const (
	minMillicores = 10
	maxMillicores = 100_000_000
	minCPUShares  = 2
	maxCPUShares  = 262_144
)

const maxSeccompProfileSize = 1 << 20

// CPUQuota is the part of each CPUPeriod that a limit allows.
func CPUQuota(millicores int64) int64 {
	return min(max(millicores, minMillicores), maxMillicores) * CPUPeriod / 1000
}

// CPUShares is the nearest weight that the kernel takes.
func CPUShares(shares int64) int64 { return min(max(shares, minCPUShares), maxCPUShares) }

// WholeSeconds rounds up, and is never negative, which Docker reads as for ever.
func WholeSeconds(d time.Duration) int {
	const longest = 1<<31 - 1
	seconds := d / time.Second
	if d%time.Second > 0 {
		seconds++
	}
	return int(min(max(seconds, 0), longest))
}

// DottedSysctl turns the form with slashes, whose dots are part of a name as
// in net/ipv4/conf/eth0.100/rp_filter, into the one that runtimes take.
func DottedSysctl(name string) string {
	if first := strings.IndexAny(name, "./"); first < 0 || name[first] == '.' {
		return name
	}
	return strings.NewReplacer("/", ".", ".", "/").Replace(name)
}

// ReadSeccompProfile returns a profile as compact JSON, if it is one.
func ReadSeccompProfile(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", errors.Unwrap(err)
	}
	if !info.Mode().IsRegular() || info.Size() > maxSeccompProfileSize {
		return "", errors.New("it must be a regular file of at most 1 MiB")
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return "", errors.Unwrap(err)
	}
	var profile struct{ DefaultAction string }
	var compact bytes.Buffer
	if err := json.Compact(&compact, content); err != nil {
		return "", fmt.Errorf("it is not JSON: %w", err)
	}
	// Docker takes a profile that says nothing to mean no seccomp at all.
	if json.Unmarshal(content, &profile) != nil || profile.DefaultAction == "" {
		return "", errors.New(`it needs a "defaultAction", such as "SCMP_ACT_ERRNO"`)
	}
	return compact.String(), nil
}
