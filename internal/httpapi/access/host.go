package access

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

var (
	errContainer    = errors.New("the caller is in a container")
	errMayBeForeign = errors.New("the calling process cannot be told from a container or relay on this host's network")
	errHidden       = errors.New("the calling process cannot be found")
)

const (
	// initialPIDNamespace is the same on every Linux system.
	initialPIDNamespace = "pid:[4026531836]"
	// dockerProxy dials only containers' addresses, unless it is run by hand.
	dockerProxy = "docker-proxy"
	// A process that is seen half ended gets this long to finish.
	exitPatience, exitPoll = 100 * time.Millisecond, 2 * time.Millisecond
)

// relays open connections on behalf of others, who must not inherit their
// user. The kernel cuts these names at 15 bytes.
var relays = []string{
	dockerProxy, "rootlesskit", "rootlessport", "slirp4netns", "pasta", "pasta.avx2", "passt", "passt.avx2",
	"vpnkit", "gvproxy", "com.docker.back", "socat", "systemd-socket-", "xinetd", "rinetd", "stunnel", "stunnel4",
	"tailscaled", "cloudflared", "frpc", "ngrok", "nginx", "haproxy", "caddy", "traefik", "envoy",
}

// host tells this machine's ordinary processes from containers and relays,
// which share its loopback and often run as root.
type host struct {
	proc       string
	tree       cgroupTree
	ownCgroups string
	ownNetwork uint64
	// lastHolder is tried first, for the sake of long-lived clients.
	lastHolder atomic.Int64
}

func newHost(proc string, tree cgroupTree) *host {
	h := &host{proc: proc, tree: tree}
	if self, err := openProcessDir(proc + "/self"); err == nil {
		defer self.close()
		h.ownCgroups, _ = self.read("cgroup")
		h.ownNetwork = self.network()
	}
	return h
}

// vouchFor returns nil only when it is sure that an ordinary process made peer.
// Reading another user's descriptors takes privilege. Without it, and when a
// process hides the socket, all that could have made it must be ordinary.
func (h *host) vouchFor(peer socket) error {
	cgroupTells := peer.cgroup != 0 && h.tree.isUnified()
	if holder, found := h.findHolder(peer); found {
		if err := h.judgeHolder(holder); err != nil {
			return err
		}
		// In another cgroup, the holder may have been handed the socket. One
		// above our cgroup namespace cannot be compared.
		path := unifiedPath(holder.cgroups)
		if !cgroupTells || strings.HasPrefix(path, "/..") || h.tree.hasID(path, peer.cgroup) {
			return nil
		}
	}
	if cgroupTells {
		return h.vouchForCgroup(peer)
	}
	if !h.seesAllProcesses() {
		return errHidden
	}
	pids, err := listProcesses(h.proc)
	if err != nil {
		return errHidden
	}
	return h.ruleOut(pids, peer)
}

func (h *host) findHolder(peer socket) (facts, bool) {
	if holder, found := h.tryHolder(int(h.lastHolder.Load()), peer); found {
		return holder, true
	}
	pids, _ := listProcesses(h.proc)
	for _, pid := range pids {
		if holder, found := h.tryHolder(pid, peer); found {
			h.lastHolder.Store(int64(pid))
			return holder, true
		}
	}
	return facts{}, false
}

func (h *host) tryHolder(pid int, peer socket) (facts, bool) {
	p, err := openProcess(h.proc, pid)
	if err != nil {
		return facts{}, false
	}
	defer p.close()
	if !p.runsAs(peer.uid) || !p.holds(peer.inode) {
		return facts{}, false
	}
	holder, err := p.facts()
	return holder, err == nil
}

func (h *host) judgeHolder(holder facts) error {
	switch {
	case h.isContained(holder):
		return errContainer
	case holder.exiting:
		return errHidden
	case slices.Contains(relays, holder.name):
		return fmt.Errorf("the call came through the relay %s", holder.name)
	}
	return nil
}

// isContained leaves mount namespaces out, since systemd gives one to every
// sandboxed service.
func (h *host) isContained(p facts) bool {
	return p.nested || inOtherContainer(p.cgroups, h.ownCgroups)
}

func (h *host) vouchForCgroup(peer socket) error {
	path, found := h.tree.find(peer.cgroup)
	if !found {
		return errHidden
	}
	if inOtherContainer(path, h.ownCgroups) {
		return errContainer
	}
	pids, err := h.tree.members(path)
	if err != nil {
		return errHidden
	}
	return h.ruleOut(pids, peer)
}

// seesAllProcesses is false in a PID namespace, and where /proc hides other users.
func (h *host) seesAllProcesses() bool {
	namespace, _ := os.Readlink(h.proc + "/self/ns/pid")
	_, err := os.ReadFile(h.proc + "/1/stat")
	return namespace == initialPIDNamespace && err == nil
}

func (h *host) ruleOut(pids []int, peer socket) error {
	if slices.ContainsFunc(pids, func(pid int) bool { return h.isSuspect(pid, peer) }) {
		return errMayBeForeign
	}
	return nil
}

func (h *host) isSuspect(pid int, peer socket) bool {
	p, err := openProcess(h.proc, pid)
	if err != nil {
		return !isGone(err)
	}
	defer p.close()
	if network := p.network(); network != 0 && h.ownNetwork != 0 && network != h.ownNetwork {
		return false
	}
	found, err := p.facts()
	// Threads can outlive the main one, which then tells nothing true of them.
	for waited := time.Duration(0); err == nil && found.exiting && found.threads > 1; waited += exitPoll {
		if waited >= exitPatience {
			return true
		}
		time.Sleep(exitPoll)
		found, err = p.facts()
	}
	switch {
	case err != nil:
		return !isGone(err)
	case found.exiting:
		return false
	case h.isContained(found):
		// Whatever its uid: root in a container can give a socket to any user.
		return true
	}
	return found.name != dockerProxy && slices.Contains(relays, found.name) && p.runsAs(peer.uid)
}
