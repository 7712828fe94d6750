package access

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"
)

// Bind listens on address, or on all if it is empty. Its errors name the flag to change.
func Bind(address string, port int, addressFlag, portFlag string) (*net.TCPListener, error) {
	if port < 0 || port > 65535 {
		return nil, fmt.Errorf("cannot listen on port %d: set %s to a number from 0 to 65535", port, portFlag)
	}
	where := net.JoinHostPort(address, strconv.Itoa(port))
	local, err := net.ResolveTCPAddr("tcp", where)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %q: %w; set %s to an IP address, with no port", address, err, addressFlag)
	}
	network := "tcp"
	if local.IP.To4() != nil {
		network = "tcp4" // or 0.0.0.0 would open every IPv6 address too
	}
	listener, err := net.ListenTCP(network, local)
	switch {
	case err == nil:
		return listener, nil
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("cannot listen on %s: the port is taken; stop its holder (ss -ltnp 'sport = :%d' names it) or choose another with %s", where, port, portFlag)
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		return nil, fmt.Errorf("cannot listen on %s: this machine has no such address; set %s to one of its own, or to 0.0.0.0", where, addressFlag)
	case errors.Is(err, syscall.EACCES):
		return nil, fmt.Errorf("cannot listen on %s: permission denied; choose a %s above 1023", where, portFlag)
	}
	return nil, fmt.Errorf("cannot listen on %s: %w", where, err)
}
