package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

func describeHardware(ctx context.Context, docker engine) (string, error) {
	var info struct {
		ServerVersion, KernelVersion, Driver, CgroupVersion string
		NCPU                                                int
		MemTotal                                            float64
	}
	if err := docker.call(ctx, http.MethodGet, "/info", nil, &info); err != nil {
		return "", fmt.Errorf("cannot reach Docker: %w", err)
	}
	// Many arm64 kernels name no model.
	model, _ := procField("/proc/cpuinfo", "model name")
	load, _ := os.ReadFile("/proc/loadavg")
	lastMinute, _, _ := strings.Cut(string(load), " ")
	return fmt.Sprintf("%d x %s, %.1f GiB, load %s at the start\nLinux %s, Docker %s on %s, cgroup v%s",
		info.NCPU, cmp.Or(model, runtime.GOARCH), info.MemTotal/(1<<30), lastMinute,
		info.KernelVersion, info.ServerVersion, info.Driver, info.CgroupVersion), nil
}

// procField reads from a file of "name: value" lines.
func procField(path, name string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(data)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value), nil
		}
	}
	return "", fmt.Errorf("cannot find %s in %s", name, path)
}

func memoryMiB(path, name string) (float64, error) {
	value, err := procField(path, name)
	if err != nil {
		return 0, err
	}
	kib, err := strconv.ParseFloat(strings.TrimSuffix(value, " kB"), 64)
	return kib / 1024, err
}

// cpuTime reads the process's CPU clock, as /proc counts only in steps of 10 ms.
func cpuTime(pid int) (time.Duration, error) {
	// The kernel's encoding of what clock_getcpuclockid(3) returns.
	const schedulerClock = 2
	var used unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &used); err != nil {
		return 0, fmt.Errorf("cannot read the CPU time of process %d: %w", pid, err)
	}
	return time.Duration(used.Nano()), nil
}
