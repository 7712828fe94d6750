package access

import (
	"fmt"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
)

// stranger has no account.
var stranger = &syscall.Credential{Uid: 54321, Gid: 54321}

func listenUnix(t *testing.T, path string) {
	listener := must(net.Listen("unix", path))
	t.Cleanup(func() { _ = listener.Close() })
}

func TestAnotherProcessOfOurUserIsTrusted(t *testing.T) {
	wantPrefix(t, "child", getAs(nil, serve(t, Config{}).URL()+"/admin"), trustedSelf)
}

func TestARelayIsNotTrusted(t *testing.T) {
	relay := again(nil, callVariable+"="+serve(t, Config{}).URL()+"/admin", nameVariable+"=docker-proxy")
	wantPrefix(t, "relay", string(must(relay.Output())), "401 a token is needed because the call came through the relay docker-proxy")
}

// Only root can become another user. Anyone else is the stranger themselves,
// to a gate that takes itself for somebody else's.
func TestOtherUsersAreTrustedThroughTheSocket(t *testing.T) {
	socket := filepath.Join(publicDir(t), "runtime.sock")
	listenUnix(t, socket)
	gate := serve(t, Config{TrustedSocket: socket}, func(g *Gate) { g.owners.self++ })
	var caller *syscall.Credential
	uid := os.Geteuid()
	if uid == 0 {
		caller, uid = stranger, int(stranger.Uid)
	}
	refused := fmt.Sprintf("401 a token is needed because uid %d is not a trusted user", uid)
	check(os.Chmod(socket, 0o444))
	wantPrefix(t, "open route", getAs(caller, gate.URL()+"/open"), "200 anonymous")
	wantPrefix(t, "read route", getAs(caller, gate.URL()+"/read"), refused)
	wantPrefix(t, "admin route", getAs(caller, gate.URL()+"/admin"), refused)
	check(os.Chmod(socket, 0o666))
	wantPrefix(t, "with the socket", getAs(caller, gate.URL()+"/admin"), fmt.Sprintf("200 uid %d", uid))
}

func TestAServerThatIsNotRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		gate := serve(t, Config{})
		wantPrefix(t, "its own user", getAs(nil, gate.URL()+"/admin"), trustedSelf)
		return
	}
	url := serveAs(t, stranger) + "/admin"
	wantPrefix(t, "its own user", getAs(stranger, url), "200 uid 54321")
	wantPrefix(t, "another user", getAs(&syscall.Credential{Uid: 54322, Gid: 54322}, url), "401 a token is needed because uid 54322")
}

func TestWhoMayConnectToASocket(t *testing.T) {
	dir := publicDir(t)
	socket, link := filepath.Join(dir, "runtime.sock"), filepath.Join(publicDir(t), "link")
	listenUnix(t, socket)
	check(os.Symlink(socket, link))
	stat := must(os.Stat(socket)).Sys().(*syscall.Stat_t)
	group := []string{strconv.Itoa(int(stat.Gid))}
	owner, member, other := account{stat.Uid, group}, account{stat.Uid + 1, group}, account{uid: stat.Uid + 1}
	for _, test := range []struct {
		dir, socket os.FileMode
		want        [3]bool
	}{
		{0o755, 0o600, [3]bool{true, false, false}},
		{0o755, 0o660, [3]bool{true, true, false}},
		{0o755, 0o644, [3]bool{true, false, false}},
		{0o755, 0o666, [3]bool{true, true, true}},
		{0o755, 0o606, [3]bool{true, false, true}},
		{0o750, 0o666, [3]bool{true, true, false}},
		{0o700, 0o666, [3]bool{true, false, false}},
	} {
		check(os.Chmod(dir, test.dir))
		check(os.Chmod(socket, test.socket))
		if got := [3]bool{owner.mayConnect(link), member.mayConnect(link), other.mayConnect(link)}; got != test.want {
			t.Errorf("directory %o, socket %o: owner, member and other get %v, want %v", test.dir, test.socket, got, test.want)
		}
	}
	if owner.mayConnect(dir) || owner.mayConnect(socket+".missing") {
		t.Error("what is no socket gave trust")
	}
}

func TestGroupsComeFromTheAccount(t *testing.T) {
	if got, want := lookUpAccount(0).groups, must(user.LookupId("0")).Gid; len(got) == 0 || got[0] != want {
		t.Errorf("root's groups are %v, want %s first", got, want)
	}
	if got := lookUpAccount(stranger.Uid).groups; got != nil {
		t.Errorf("a user with no account has the groups %v", got)
	}
}

func TestUnmappedUsersAreNotTakenForNobody(t *testing.T) {
	for _, seesAll := range []bool{true, false} {
		if got := (&owners{self: overflowUID, seesAllUsers: seesAll}).trustsUser(overflowUID); got != seesAll {
			t.Errorf("with every user mapped = %v, trusted = %v", seesAll, got)
		}
	}
}

func BenchmarkOwner(b *testing.B) {
	p, owners := connect(b, "127.0.0.1", "127.0.0.1"), newOwners("")
	b.Run("known process", func(b *testing.B) {
		for b.Loop() {
			must(owners.trusted(p.server))
		}
	})
	b.Run("new process", func(b *testing.B) {
		for b.Loop() {
			owners.host.lastHolder.Store(0)
			must(owners.trusted(p.server))
		}
	})
	b.Run("unreadable process", func(b *testing.B) {
		for b.Loop() {
			_ = owners.host.vouchFor(socket{uid: stranger.Uid, inode: 1})
		}
	})
}
