package containerdconfig

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// OfDaemon returns the configuration of the containerd that listens on socket.
// It is for what containerd 2 does not tell through CRI.
func OfDaemon(ctx context.Context, socket string) (Config, error) {
	peer, err := peerOf(ctx, socket)
	if err != nil {
		return Config{}, err
	}
	process := fmt.Sprint("/proc/", peer.Pid)
	cmdline, _ := os.ReadFile(process + "/cmdline")
	args := strings.Split(string(cmdline), "\x00")
	// Its program is run, so it must be no less trusted than the caller.
	if filepath.Base(args[0]) != "containerd" || peer.Uid != 0 && int(peer.Uid) != os.Geteuid() {
		return Config{}, errors.New("the socket's process is not a containerd that the agent sees")
	}
	path := configIn(args[1:])
	if !filepath.IsAbs(path) {
		path = process + "/cwd/" + path
	}
	if ChangedSinceStart(path, socket) {
		return Config{}, fmt.Errorf("%s has changed since containerd started", path)
	}
	return Dump(ctx, process+"/exe", path)
}

// ChangedSinceStart reports whether the file is newer than the socket, which containerd makes at each start.
func ChangedSinceStart(path, socket string) bool {
	config, err := os.Stat(path)
	if err != nil {
		return false
	}
	listener, err := os.Stat(socket)
	return err == nil && config.ModTime().After(listener.ModTime())
}

func configIn(args []string) string {
	for i, arg := range args {
		name, value, joined := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		switch {
		case !strings.HasPrefix(arg, "-") || name != "config" && name != "c":
		case joined:
			return value
		case i+1 < len(args):
			return args[i+1]
		}
	}
	return DefaultPath
}

func peerOf(ctx context.Context, socket string) (peer *unix.Ucred, err error) {
	var dialer net.Dialer
	connection, err := dialer.DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, err
	}
	defer connection.Close()
	raw, err := connection.(*net.UnixConn).SyscallConn()
	if err != nil {
		return nil, err
	}
	closed := raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	return peer, errors.Join(closed, err)
}
