package access

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// overflowUID stands for every user that a user namespace does not map.
const overflowUID = 65534

// owners judges local connections by who made them.
type owners struct {
	self          uint32
	trustedSocket string
	seesAllUsers  bool
	host          *host
}

func newOwners(trustedSocket string) *owners {
	// A kernel with no user namespaces has no such file.
	uidMap, err := os.ReadFile("/proc/self/uid_map")
	return &owners{
		self:          uint32(os.Geteuid()),
		trustedSocket: trustedSocket,
		seesAllUsers:  err != nil || slices.Equal(strings.Fields(string(uidMap)), []string{"0", "0", "4294967295"}),
		host:          newHost("/proc", "/sys/fs/cgroup"),
	}
}

// trusted returns the uid at the other end of a loopback connection. The error
// completes the sentence "a token is needed because".
func (o *owners) trusted(tcp *net.TCPConn) (uint32, error) {
	peer, err := findSocket(AddrPort(tcp.RemoteAddr()), AddrPort(tcp.LocalAddr()))
	if err != nil {
		return 0, err
	}
	if !o.trustsUser(peer.uid) {
		return 0, fmt.Errorf("uid %d is not a trusted user", peer.uid)
	}
	if err := o.host.vouchFor(peer); err != nil {
		return 0, err
	}
	// Had our end closed, the record could be of a later connection between the
	// same ports, and its maker could be gone from the process table.
	if !isEstablished(tcp) {
		return 0, errNoRecord
	}
	return peer.uid, nil
}

func (o *owners) trustsUser(uid uint32) bool {
	if uid == overflowUID && !o.seesAllUsers {
		return false
	}
	return uid == 0 || uid == o.self || o.trustedSocket != "" && lookUpAccount(uid).mayConnect(o.trustedSocket)
}

type account struct {
	uid    uint32
	groups []string
}

// lookUpAccount gives no groups to a user that it cannot find.
func lookUpAccount(uid uint32) account {
	found := account{uid: uid}
	if entry, err := user.LookupId(strconv.FormatUint(uint64(uid), 10)); err == nil {
		found.groups, _ = entry.GroupIds()
	}
	return found
}

// mayConnect reads the modes afresh, as the socket is made anew with its daemon.
func (a account) mayConnect(socketPath string) bool {
	const write, search = 0o2, 0o1
	path, err := filepath.Abs(socketPath)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil || !a.may(write, path, fs.ModeSocket) {
		return false
	}
	// A socket that is open to all may be guarded by its directory.
	for path != "/" {
		path = filepath.Dir(path)
		if !a.may(search, path, fs.ModeDir) {
			return false
		}
	}
	return true
}

func (a account) may(permission fs.FileMode, path string, kind fs.FileMode) bool {
	info, err := os.Stat(path)
	if err != nil || info.Mode().Type() != kind {
		return false
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	switch {
	case !ok:
		return false
	case stat.Uid == a.uid:
		permission <<= 6
	case slices.Contains(a.groups, strconv.FormatUint(uint64(stat.Gid), 10)):
		permission <<= 3
	}
	return info.Mode()&permission != 0
}
