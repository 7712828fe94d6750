package doctor

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"podagent/internal/host/tcptable"
)

// Port checks that the API's address is free, or held by the agent with the
// process ID holder.
func Port(address string, port, holder int) Finding {
	where := net.JoinHostPort(address, strconv.Itoa(port))
	listener, err := net.Listen("tcp", where)
	switch {
	case err == nil:
		_ = listener.Close()
		return Passed("%s is free", where)
	case errors.Is(err, syscall.EADDRINUSE) && listensOn(holder, port):
		return Passed("%s is held by this agent", where)
	case errors.Is(err, syscall.EADDRINUSE):
		return Finding{Failure, where + " is taken by another program", fmt.Sprintf("stop it (ss -ltnp 'sport = :%d' names it), or choose another -port", port)}
	case errors.Is(err, syscall.EACCES):
		return Finding{Failure, err.Error(), "choose a -port above 1023"}
	}
	return Finding{Failure, err.Error(), "set -address to an IP address of this machine, with no port"}
}

func listensOn(pid, port int) bool {
	process := "/proc/" + strconv.Itoa(pid)
	open := map[string]bool{}
	descriptors, _ := filepath.Glob(process + "/fd/*")
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		open[target] = true
	}
	for socket := range tcptable.Of(process) {
		if socket.State == tcptable.Listening && int(socket.Local.Port()) == port && open[fmt.Sprintf("socket:[%d]", socket.Inode)] {
			return true
		}
	}
	return false
}
