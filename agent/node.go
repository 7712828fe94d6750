package agent

import (
	"os"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"podagent/agent/internal/catalog"
	"podagent/agent/internal/view"
)

// host dates the node from its root directory, or from the agent's start where the filesystem cannot say.
func (a *Agent) host() view.Host {
	current, _ := a.monitor.host()
	host := view.Host{Name: current.Name, IP: current.IP, UID: catalog.DerivedUID(a.config.RootDir, current.Name), Created: a.monitor.started}
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, a.config.RootDir, 0, unix.STATX_BTIME, &stat) == nil && stat.Mask&unix.STATX_BTIME != 0 && stat.Btime.Sec > 0 {
		host.Created = time.Unix(stat.Btime.Sec, 0)
	}
	return host
}

// machine leaves out what cannot be read.
func (a *Agent) machine() view.Machine {
	machine := view.Machine{Cores: runtime.NumCPU(), MaxPods: a.config.MaxPods, Unhealthy: a.Healthy()}
	machine.Info = corev1.NodeSystemInfo{OSImage: osImage(), KubeletVersion: a.config.Version}
	if info, err := a.MachineInfo(); err == nil {
		machine.Cores, machine.Memory = info.NumCores, info.MemoryCapacity
		machine.Info.MachineID, machine.Info.SystemUUID, machine.Info.BootID = info.MachineID, info.SystemUUID, info.BootID
	}
	var kernel unix.Utsname
	if unix.Uname(&kernel) == nil {
		machine.Info.KernelVersion = unix.ByteSliceToString(kernel.Release[:])
	}
	a.monitor.mu.Lock()
	defer a.monitor.mu.Unlock()
	machine.Since = a.monitor.turned
	if version := a.monitor.version; version.Name != "" {
		machine.Info.ContainerRuntimeVersion = version.Name + "://" + version.Version
	}
	return machine
}

func osImage() string {
	release, _ := os.ReadFile("/etc/os-release")
	for line := range strings.Lines(string(release)) {
		if name, found := strings.CutPrefix(line, "PRETTY_NAME="); found {
			return strings.Trim(name, "\"'\n")
		}
	}
	return "Linux"
}
