package stats

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/golang/glog"
	cadvisor "github.com/google/cadvisor/info/v1"
	metrics "github.com/google/cadvisor/lib/container"
	"github.com/google/cadvisor/lib/container/libcontainer"
	"github.com/moby/sys/mountinfo"
	"github.com/opencontainers/cgroups"
	"github.com/sirupsen/logrus"
	"golang.org/x/sys/unix"
	"k8s.io/klog/v2"

	"podagent/agent/usage"
	"podagent/internal/common/safetext"
)

// host is where figures come from: the kernel's files under root, and the runtime.
type host struct {
	root    string
	runtime UsageReader
	warn    func(format string, args ...any)

	// reading makes cgroup reads take turns. Each blocks a thread, and a burst
	// of them would leave the process with many threads for good.
	reading     sync.Mutex
	fellBack    sync.Once
	filesystems filesystems
}

func newHost(runtime UsageReader) *host {
	return &host{
		root:        "/",
		runtime:     runtime,
		warn:        glog.Warningf,
		filesystems: filesystems{statfs: unix.Statfs, pending: map[string]*statfsCall{}},
	}
}

func (h *host) path(parts ...string) string {
	return filepath.Join(h.root, filepath.Join(parts...))
}

func (h *host) mounts(filter mountinfo.FilterFunc) ([]*mountinfo.Info, error) {
	file, err := os.Open(h.path("proc/self/mountinfo"))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return mountinfo.GetMountsFromReader(file, filter)
}

// measure has cAdvisor turn raw figures into a sample, with the network
// counters of the process pid.
func (h *host) measure(raw *cgroups.Stats, pid int) (*cadvisor.ContainerStats, error) {
	wanted := metrics.MetricSet{metrics.DiskIOMetrics: {}, metrics.NetworkUsageMetrics: {}}
	stats, err := libcontainer.NewHandler(readCgroup{raw: raw}, h.root, pid, wanted).GetStats()
	if err == nil && stats.Network != nil {
		stats.Network.Interfaces = slices.DeleteFunc(stats.Network.Interfaces, func(link cadvisor.InterfaceStats) bool { return h.isContainerBridge(link.Name) })
	}
	return stats, err
}

// readCgroup is a cgroup that has been read already. cAdvisor's handler calls
// no other method for the metrics that measure wants.
type readCgroup struct {
	cgroups.Manager
	raw *cgroups.Stats
}

func (r readCgroup) GetStats() (*cgroups.Stats, error) { return r.raw, nil }
func (readCgroup) Path(string) string                  { return "" }

func (h *host) sysDisk(id diskID) string {
	return h.path("sys/dev/block", fmt.Sprintf("%d:%d", unix.Major(uint64(id)), unix.Minor(uint64(id))))
}

// diskNamer remembers names for one answer only, since numbers are reused.
func (h *host) diskNamer() func(diskID) string {
	names := map[diskID]string{allDisks: usage.AllDisks}
	return func(id diskID) string {
		if _, known := names[id]; !known {
			names[id] = ""
			if target, err := os.Readlink(h.sysDisk(id)); err == nil {
				names[id] = "/dev/" + filepath.Base(target)
			}
		}
		return names[id]
	}
}

// quietLibraries moves the logs of cAdvisor and its cgroup library to glog's
// level 3. They complain on every call about hardware that a machine lacks.
var quietLibraries = sync.OnceFunc(func() {
	klog.SetLoggerWithOptions(klog.Logger{}, klog.WriteKlogBuffer(logVerbose))
	logrus.SetOutput(verboseLog{})
})

func logVerbose(line []byte) {
	if glog.V(3) {
		glog.Info("cAdvisor: ", safetext.Line(strings.TrimSpace(string(line))))
	}
}

type verboseLog struct{}

func (verboseLog) Write(line []byte) (int, error) {
	logVerbose(line)
	return len(line), nil
}
