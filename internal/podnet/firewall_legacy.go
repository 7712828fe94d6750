package podnet

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// legacyInfo is struct ipt_getinfo: a table's name, where its chains begin, and its size.
type legacyInfo [84]byte

// legacyTables returns those that are loaded. The kernel tells of no change to them, and asking for any other would load it.
func legacyTables() map[string]legacyInfo {
	const getInfo = 64 // IPT_SO_GET_INFO
	names, _ := os.ReadFile("/proc/net/ip_tables_names")
	if len(names) == 0 {
		return nil
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = unix.Close(socket) }()
	tables := map[string]legacyInfo{}
	for name := range strings.FieldsSeq(string(names)) {
		var info legacyInfo
		copy(info[:31], name)
		length := uint32(len(info))
		_, _, _ = unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(socket), unix.IPPROTO_IP, getInfo, uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&length)), 0)
		tables[name] = info
	}
	return tables
}

// legacyKind runs iptables-legacy, on the tables that are loaded.
type legacyKind struct {
	comment string
	tables  map[string]legacyInfo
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
