package containerdconfig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"podagent/internal/runtimes/peer"
)

// OfDaemon returns the configuration of the containerd that listens on socket.
// It is for what containerd 2 does not tell through CRI.
func OfDaemon(ctx context.Context, socket string) (Config, error) {
	daemon, err := peer.Of(ctx, socket)
	if err != nil {
		return Config{}, err
	}
	process := fmt.Sprint("/proc/", daemon.Pid)
	cmdline, _ := os.ReadFile(process + "/cmdline")
	args := strings.Split(string(cmdline), "\x00")
	// Its program is run, so it must be no less trusted than the caller.
	if filepath.Base(args[0]) != "containerd" || daemon.Uid != 0 && int(daemon.Uid) != os.Geteuid() {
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
