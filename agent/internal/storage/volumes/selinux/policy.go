package selinux

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	kernelDir  = "/sys/fs/selinux"
	categories = 1024
)

// FilesTakeWritersLevel reports whether a new file gets the level of the process
// that makes it, as under Debian's policy. Under Fedora's it gets its directory's.
var FilesTakeWritersLevel = sync.OnceValue(func() bool {
	class, err := os.ReadFile(kernelDir + "/class/file/index")
	if err != nil {
		return false
	}
	own, _ := os.ReadFile("/proc/self/attr/current")
	writer, dir := Label(strings.TrimRight(string(own), "\x00\n")).Shared()+":c1", Of("/").Shared()
	// In doubt it does, since what is done about that works under either policy.
	return !strings.HasSuffix(ask("create", fmt.Sprintf("%s %s %s", writer, dir, class)), ":s0")
})

// ask puts a question to the loaded policy, and returns "" if that fails.
func ask(file, question string) string {
	fd, err := unix.Open(kernelDir+"/"+file, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	if _, err := unix.Write(fd, []byte(question)); err != nil {
		return ""
	}
	answer := make([]byte, os.Getpagesize())
	size, _ := unix.Read(fd, answer)
	return strings.TrimSuffix(string(answer[:max(size, 0)]), "\x00")
}

// LevelOf returns a level of two categories that is always the same for a
// namespace. Files on the disk have it, so it must stay so across releases.
func LevelOf(namespace string) string {
	sum := sha256.Sum256([]byte(namespace))
	first := binary.BigEndian.Uint32(sum[:]) % categories
	second := (first + 1 + binary.BigEndian.Uint32(sum[4:])%(categories-1)) % categories
	return fmt.Sprintf("s0:c%d,c%d", min(first, second), max(first, second))
}
