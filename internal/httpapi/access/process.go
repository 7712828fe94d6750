package access

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// process is an open /proc/<pid>, so a reused pid cannot change whom it tells
// of. It uses bare system calls because hundreds may be read for one caller.
type process struct{ dir int }

// facts are what any user may read of any process.
type facts struct {
	name    string
	cgroups string
	threads int
	// exiting says that the main thread is ending, or has ended. Cgroup v1 then
	// shows it in the root cgroup, wherever it was.
	exiting bool
	// nested says that it lives in a PID namespace below ours.
	nested bool
}

// From linux/sched.h.
const (
	flagExiting      = 0x4
	flagKernelThread = 0x200000
)

var errUnknownFormat = errors.New("unknown format in /proc")

func openProcess(proc string, pid int) (process, error) {
	return openProcessDir(proc + "/" + strconv.Itoa(pid))
}

func openProcessDir(path string) (process, error) {
	dir, err := unix.Open(path, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	return process{dir}, err
}

func (p process) close() { _ = unix.Close(p.dir) }

func (p process) runsAs(uid uint32) bool {
	var stat unix.Stat_t
	return unix.Fstat(p.dir, &stat) == nil && stat.Uid == uid
}

// network identifies its network namespace, or is zero. Unlike ns/net, the
// inode of a file under net/ can be read without the right to trace it.
func (p process) network() uint64 {
	var stat unix.Stat_t
	if unix.Fstatat(p.dir, "net/dev", &stat, 0) != nil {
		return 0
	}
	return stat.Ino
}

// holds is false too when its descriptors may not be read.
func (p process) holds(inode uint64) bool {
	fd, err := unix.Openat(p.dir, "fd", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	dir := os.NewFile(uintptr(fd), "fd")
	defer func() { _ = dir.Close() }()
	names, _ := dir.Readdirnames(-1)
	want := "socket:[" + strconv.FormatUint(inode, 10) + "]"
	var link [64]byte
	for _, name := range slices.Backward(names) {
		n, err := unix.Readlinkat(fd, name, link[:])
		if errors.Is(err, unix.EACCES) {
			return false
		}
		if err == nil && string(link[:n]) == want {
			return true
		}
	}
	return false
}

func (p process) facts() (facts, error) {
	// Before stat, so that exiting covers the moment at which this was read.
	cgroups, err := p.read("cgroup")
	if err != nil && !errors.Is(err, unix.ENOENT) {
		return facts{}, err
	}
	stat, err := p.read("stat")
	if err != nil {
		return facts{}, err
	}
	// The name is the process's own choice, and may hold anything.
	start, end := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')')
	const flagsField, threadsField = 6, 17
	fields := strings.SplitN(strings.TrimSpace(stat[end+1:]), " ", threadsField+2)
	if start < 0 || end < start || len(fields) <= threadsField {
		return facts{}, errUnknownFormat
	}
	flags, flagsErr := strconv.ParseUint(fields[flagsField], 10, 64)
	threads, threadsErr := strconv.Atoi(fields[threadsField])
	if flagsErr != nil || threadsErr != nil {
		return facts{}, errUnknownFormat
	}
	found := facts{name: stat[start+1 : end], cgroups: cgroups, threads: threads, exiting: flags&flagExiting != 0}
	if flags&flagKernelThread != 0 {
		return found, nil
	}
	status, err := p.read("status")
	_, pids, _ := strings.Cut(status, "\nNSpid:\t")
	pids, _, _ = strings.Cut(pids, "\n")
	found.nested = strings.Contains(pids, "\t")
	return found, err
}

func (p process) read(name string) (string, error) {
	fd, err := unix.Openat(p.dir, name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", err
	}
	defer func() { _ = unix.Close(fd) }()
	var text strings.Builder
	var chunk [2048]byte
	for {
		n, err := unix.Read(fd, chunk[:])
		if err != nil {
			return "", err
		}
		text.Write(chunk[:n])
		// These files are made whole on the first read, so a short one is the last.
		if n < len(chunk) {
			return text.String(), nil
		}
	}
}

func isGone(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ESRCH)
}

// listProcesses puts the newest first: the caller is mostly a fresh curl.
func listProcesses(proc string) ([]int, error) {
	dir, err := os.Open(proc)
	if err != nil {
		return nil, err
	}
	defer func() { _ = dir.Close() }()
	names, err := dir.Readdirnames(-1)
	if err != nil {
		return nil, err
	}
	pids := parsePIDs(names)
	// Pids wrap around; loadavg ends with the latest.
	loadavg, _ := os.ReadFile(proc + "/loadavg")
	latest, _ := strconv.Atoi(string(bytes.TrimSpace(loadavg[bytes.LastIndexByte(loadavg, ' ')+1:])))
	slices.SortFunc(pids, func(a, b int) int { return cmp.Compare(uint32(latest-a), uint32(latest-b)) })
	return pids, nil
}

func parsePIDs(words []string) []int {
	pids := make([]int, 0, len(words))
	for _, word := range words {
		if pid, err := strconv.Atoi(word); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}
