package podnet

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/bits"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// legacyDigest stands for the rules of a table.
type legacyDigest [sha256.Size]byte

// legacyTables returns those of places that are loaded and not idle. The kernel tells of no change to them, and asking for any other would load it.
func legacyTables() map[string]legacyDigest {
	names, _ := os.ReadFile("/proc/thread-self/net/ip_tables_names")
	tables := map[string]legacyDigest{}
	for name := range strings.FieldsSeq(string(names)) {
		if slices.ContainsFunc(places, func(at place) bool { return at.table == name }) {
			if entries, idle := legacyEntries(name); !idle {
				tables[name] = sha256.Sum256(entries)
			}
		}
	}
	return tables
}

// legacyEntries returns a table's rules without their counters, or nil. Its size would not show that they were reordered.
// An idle table has no rule and accepts all, so it needs none of the agent's, and no iptables-legacy.
func legacyEntries(table string) (entries []byte, idle bool) {
	// These are from linux/netfilter_ipv4/ip_tables.h.
	const (
		getInfo, infoLength, sizeInInfo      = 64, 84, 80
		getEntries, nameLength               = 65, 32
		entriesAt                            = nameLength + unsafe.Alignof(uint64(0))
		nextInEntry, countersAt, entryLength = 90, 96, 112
		hooksInInfo, countInInfo             = 32, 76
		verdictInPolicy, accepts             = 144, 0xfffffffe
	)
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, false
	}
	defer func() { _ = unix.Close(socket) }()
	get := func(option uintptr, buffer []byte) bool {
		copy(buffer, table)
		length := uint32(len(buffer))
		_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(socket), unix.IPPROTO_IP, option, uintptr(unsafe.Pointer(&buffer[0])), uintptr(unsafe.Pointer(&length)), 0)
		return errno == 0
	}
	info := make([]byte, infoLength)
	if !get(getInfo, info) {
		return nil, false
	}
	reply := make([]byte, uint32(entriesAt)+binary.NativeEndian.Uint32(info[sizeInInfo:]))
	if copy(reply[nameLength:], info[sizeInInfo:]); !get(getEntries, reply) {
		return nil, false
	}
	// Each chain ends with its policy, and the table with one more entry.
	policies := bits.OnesCount32(binary.NativeEndian.Uint32(info[hooksInInfo:]))
	idle = int(binary.NativeEndian.Uint32(info[countInInfo:])) == policies+1
	for rest := reply[entriesAt:]; len(rest) >= entryLength; rest = rest[binary.NativeEndian.Uint16(rest[nextInEntry:]):] {
		clear(rest[countersAt:entryLength])
		if policies--; idle && policies >= 0 {
			idle = binary.NativeEndian.Uint32(rest[verdictInPolicy:]) == accepts
		}
	}
	return reply, idle
}

// legacyKind runs iptables-legacy, on the tables that are loaded.
type legacyKind struct {
	comment string
	tables  map[string]legacyDigest
}

func (l legacyKind) list(at place) ([]ruleKind, error) {
	if _, loaded := l.tables[at.table]; !loaded {
		return nil, nil
	}
	output, err := l.run(at, "--list-rules")
	kinds := []ruleKind{}
	for line := range strings.Lines(output) {
		switch words := strings.Fields(strings.ReplaceAll(line, `"`, "")); {
		case len(words) == 0 || words[0] != "-A":
		case slices.Contains(words, l.comment):
			kinds = append(kinds, ownRule)
		default:
			kinds = append(kinds, jumpTo(words[len(words)-1]))
		}
	}
	return kinds, err
}

func (l legacyKind) insert(at place, index int) error {
	_, err := l.run(at, "--insert", append([]string{strconv.Itoa(index + 1)}, l.rule()...)...)
	return err
}

func (l legacyKind) remove(at place) error {
	_, err := l.run(at, "--delete", l.rule()...)
	return err
}

func (l legacyKind) rule() []string {
	return []string{"-m", "mark", "--mark", fmt.Sprintf("%#x/%#[1]x", Mark), "-m", "comment", "--comment", l.comment, "-j", "ACCEPT"}
}

func (legacyKind) run(at place, command string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	var complaint bytes.Buffer
	program := exec.CommandContext(ctx, "iptables-legacy", append([]string{"--wait", "--table", at.table, command, at.chain}, args...)...)
	program.Stderr = &complaint
	output, err := program.Output()
	if err != nil {
		return "", fmt.Errorf("%w %s", err, bytes.TrimSpace(complaint.Bytes()))
	}
	return string(output), nil
}
