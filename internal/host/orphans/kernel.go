package orphans

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/internal/runtimes/capabilities"
)

// Process stands for a container that has files of one of the directory's pods mounted.
type Process struct {
	PID int
	Pod types.UID

	place place
	// podsDir is where those files are, if this process can reach them.
	podsDir string
	cgroups string
	// runFiles are its termination logs, of which each container has its own.
	runFiles []string
}

// place is where a container's files are. A later one is the stronger evidence.
type place int

const (
	elsewhere place = iota + 1
	// deleted is what a move to another file system leaves.
	deleted
	here
)

// podFile matches the source of a mount that only the agent asks for. The kernel
// gives it as the path within its file system, as that is now.
var podFile = regexp.MustCompile(`^(.*)/([^/]+)/(?:hosts|containers/[^/]+/runs/\d+/termination-log)(//deleted)?$`)

var containerID = regexp.MustCompile(`[0-9a-f]{64}`)

// belongsTo takes any container of the pod for the process's own where the engine makes no cgroups.
func (p Process) belongsTo(pod capabilities.OwnedPod) bool {
	return pod.UID == p.Pod && (!containerID.MatchString(p.cgroups) ||
		slices.ContainsFunc(members(pod.Pod), func(member container.Summary) bool { return strings.Contains(p.cgroups, string(member.ID)) }))
}

// borrowsFrom reports whether it has only been lent other's mounts, as by `docker run --volumes-from`.
func (p Process) borrowsFrom(other Process) bool {
	return slices.ContainsFunc(p.runFiles, func(file string) bool { return slices.Contains(other.runFiles, file) })
}

// processes returns one for each container in sight. What cannot be read has ended, or is hidden from this user.
func (r Root) processes() []Process {
	if len(r.pods) == 0 {
		return nil
	}
	own, _ := mountinfo.GetMounts(nil)
	entries, _ := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	var found []Process
	seen := map[string]bool{}
	for _, pid := range pids {
		namespace, err := os.Readlink(procPath(pid, "ns/mnt"))
		if err == nil && seen[namespace] {
			continue
		}
		mounts, err := mountsOf(pid)
		seen[namespace] = err == nil
		if process := r.locate(mounts, own); process.place != 0 {
			if cgroups, err := os.ReadFile(procPath(pid, "cgroup")); err == nil {
				process.PID, process.cgroups = pid, string(cgroups)
				found = append(found, process)
			}
		}
	}
	return found
}

func processesOf(rootDir string, uid types.UID) []Process {
	return Root{Path: rootDir, pods: map[types.UID]bool{uid: true}}.processes()
}

// User returns the ID of a process that runs on a pod's files in rootDir, or 0 if none is in sight.
func User(rootDir string, uid types.UID) int {
	for _, process := range processesOf(rootDir, uid) {
		if process.place == here {
			return process.PID
		}
	}
	return 0
}

func procPath(pid int, name string) string { return filepath.Join("/proc", strconv.Itoa(pid), name) }

func mountsOf(pid int) ([]*mountinfo.Info, error) {
	file, err := os.Open(procPath(pid, "mountinfo"))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return mountinfo.GetMountsFromReader(file, nil)
}

// locate returns the zero Process unless mounts are those of one of the directory's pods.
func (r Root) locate(mounts, own []*mountinfo.Info) (best Process) {
	var runFiles []string
	for _, mount := range mounts {
		match := podFile.FindStringSubmatch(mount.Root)
		if match == nil || !r.pods[types.UID(match[2])] {
			continue
		}
		if strings.HasSuffix(mount.Root, "/termination-log") {
			runFiles = append(runFiles, fmt.Sprint(mount.Major, ":", mount.Minor, mount.Root))
		}
		process := Process{Pod: types.UID(match[2]), place: elsewhere}
		for _, way := range own {
			rest, below := strings.CutPrefix(match[1]+"/", strings.TrimSuffix(way.Root, "/")+"/")
			if !below || way.Major != mount.Major || way.Minor != mount.Minor {
				continue
			}
			if path := filepath.Join(way.Mountpoint, rest); sameFile(path, podsDir(r.Path)) && onDevice(own, path, mount) {
				process.place = here
			} else if process.podsDir == "" {
				process.podsDir = path
			}
		}
		if match[3] != "" {
			process.place = deleted
		}
		if process.place > best.place {
			best = process
		}
	}
	best.runFiles = runFiles
	return best
}

// onDevice is false for a path that another file system has been mounted over.
func onDevice(own []*mountinfo.Info, path string, of *mountinfo.Info) bool {
	top := &mountinfo.Info{}
	for _, mount := range own {
		if strings.HasPrefix(path+"/", strings.TrimSuffix(mount.Mountpoint, "/")+"/") && len(mount.Mountpoint) >= len(top.Mountpoint) {
			top = mount
		}
	}
	return top.Major == of.Major && top.Minor == of.Minor
}

// Engine tells from the process's shim which engine runs it. Docker's shim does not
// name Docker's socket, so that is taken to be the usual one.
func (p Process) Engine() (Engine, bool) {
	for pid := p.PID; pid > 1; pid = parentOf(pid) {
		text, _ := os.ReadFile(procPath(pid, "cmdline"))
		args := strings.Split(string(text), "\x00")
		if !strings.HasPrefix(filepath.Base(args[0]), "containerd-shim") {
			continue
		}
		value := func(flag string) string {
			if i := slices.Index(args[:len(args)-1], flag); i >= 0 {
				return args[i+1]
			}
			return ""
		}
		if value("-namespace") == "k8s.io" {
			return Engine{CRI: true, Endpoint: "unix://" + value("-address")}, true
		}
		return Engine{Endpoint: UsualDocker}, true
	}
	return Engine{}, false
}

func parentOf(pid int) int {
	text, _ := os.ReadFile(procPath(pid, "status"))
	_, rest, _ := strings.Cut(string(text), "\nPPid:")
	number, _, _ := strings.Cut(rest, "\n")
	parent, _ := strconv.Atoi(strings.TrimSpace(number))
	return parent
}
