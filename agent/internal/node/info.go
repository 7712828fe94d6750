package node

import (
	"os"
	"runtime"
	"strings"
	"time"

	cadvisor "github.com/google/cadvisor/info/v1"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"podagent/agent/internal/store"
	"podagent/agent/internal/view"
)

// Identity dates the node from its root directory, or from the agent's start where the filesystem cannot say.
func (m *Monitor) Identity() view.Host {
	current, _ := m.Host()
	host := view.Host{Name: current.Name, IP: current.IP, UID: store.DerivedUID(m.config.RootDir, current.Name), Created: m.started}
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, m.config.RootDir, 0, unix.STATX_BTIME, &stat) == nil && stat.Mask&unix.STATX_BTIME != 0 && stat.Btime.Sec > 0 {
		host.Created = time.Unix(stat.Btime.Sec, 0)
	}
	return host
}

// Machine leaves out what cannot be read.
func (m *Monitor) Machine(hardware func() (*cadvisor.MachineInfo, error)) view.Machine {
	machine := view.Machine{Cores: runtime.NumCPU(), MaxPods: m.config.MaxPods, Unhealthy: m.Health()}
	machine.Info = corev1.NodeSystemInfo{OSImage: osImage(), KubeletVersion: m.config.Version}
	if info, err := hardware(); err == nil {
		machine.Cores, machine.Memory = info.NumCores, info.MemoryCapacity
		machine.Info.MachineID, machine.Info.SystemUUID, machine.Info.BootID = info.MachineID, info.SystemUUID, info.BootID
	}
	var kernel unix.Utsname
	if unix.Uname(&kernel) == nil {
		machine.Info.KernelVersion = unix.ByteSliceToString(kernel.Release[:])
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	machine.Since = m.turned
	if version := m.version; version.Name != "" {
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
