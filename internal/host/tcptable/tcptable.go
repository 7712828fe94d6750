// Package tcptable reads the kernel's table of TCP sockets.
package tcptable

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"iter"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// State is a socket's, as in net/tcp_states.h.
type State uint8

const (
	Established State = 1
	Listening   State = 10
)

// Socket is one end of a connection, or a listener. Its IPv4 addresses are never mapped.
type Socket struct {
	Local, Remote netip.AddrPort
	State         State
	UID           uint32
	Inode         uint64
}

// Of returns the sockets in the network namespace of a process, given its directory
// in /proc. A table that cannot be read, as without IPv6, has none.
func Of(process string) iter.Seq[Socket] {
	return func(yield func(Socket) bool) {
		_ = read(filepath.Join(process, "net", "tcp"), yield) && read(filepath.Join(process, "net", "tcp6"), yield)
	}
}

func read(path string, yield func(Socket) bool) (more bool) {
	table, err := os.Open(path)
	if err != nil {
		return true
	}
	defer table.Close()
	for lines := bufio.NewScanner(table); lines.Scan(); {
		if socket, ok := parseRow(strings.Fields(lines.Text())); ok && !yield(socket) {
			return false
		}
	}
	return true
}

func parseRow(fields []string) (socket Socket, ok bool) {
	const localField, remoteField, stateField, uidField, inodeField = 1, 2, 3, 7, 9
	if len(fields) <= inodeField {
		return Socket{}, false
	}
	state, stateErr := strconv.ParseUint(fields[stateField], 16, 8)
	uid, uidErr := strconv.ParseUint(fields[uidField], 10, 32)
	inode, inodeErr := strconv.ParseUint(fields[inodeField], 10, 64)
	socket = Socket{parseEnd(fields[localField]), parseEnd(fields[remoteField]), State(state), uint32(uid), inode}
	return socket, stateErr == nil && uidErr == nil && inodeErr == nil
}

// parseEnd reads an address, which is printed as 32-bit words of this machine, and a port.
func parseEnd(text string) netip.AddrPort {
	words, portText, _ := strings.Cut(text, ":")
	raw, _ := hex.DecodeString(words)
	for word := raw; len(word) >= 4; word = word[4:] {
		binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
	}
	address, _ := netip.AddrFromSlice(raw)
	port, _ := strconv.ParseUint(portText, 16, 16)
	return netip.AddrPortFrom(address.Unmap(), uint16(port))
}
