package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unsafe"
)

const tmpfsMagic = 0x01021994

func id([]string) error {
	groups, err := os.Getgroups()
	if err != nil {
		return err
	}
	slices.Sort(groups)
	var list []string
	for _, group := range slices.Compact(groups) {
		list = append(list, strconv.Itoa(group))
	}
	_, err = fmt.Printf("uid=%d gid=%d groups=%s\n", os.Geteuid(), os.Getegid(), strings.Join(list, ","))
	return err
}

func stat(args []string) error {
	var found syscall.Stat_t
	if err := syscall.Stat(args[0], &found); err != nil {
		return &fs.PathError{Op: "stat", Path: args[0], Err: err}
	}
	kind := map[uint32]string{
		syscall.S_IFREG: "file", syscall.S_IFDIR: "dir", syscall.S_IFCHR: "char", syscall.S_IFBLK: "block",
		syscall.S_IFSOCK: "socket", syscall.S_IFIFO: "pipe",
	}[found.Mode&syscall.S_IFMT]
	_, err := fmt.Printf("mode=%04o uid=%d gid=%d type=%s\n", found.Mode&^syscall.S_IFMT, found.Uid, found.Gid, kind)
	return err
}

func ls(args []string) error {
	entries, err := os.ReadDir(args[0])
	for _, entry := range entries {
		fmt.Println(entry.Name())
	}
	return err
}

func fstype(args []string) error {
	var found syscall.Statfs_t
	if err := syscall.Statfs(args[0], &found); err != nil {
		return &fs.PathError{Op: "statfs", Path: args[0], Err: err}
	}
	kind := fmt.Sprintf("%#x", found.Type)
	if found.Type == tmpfsMagic {
		kind = "tmpfs"
	}
	_, err := fmt.Println(kind, found.Blocks*uint64(found.Bsize))
	return err
}

func ps([]string) error {
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		if _, err := strconv.Atoi(entry.Name()); err != nil {
			continue
		}
		if line, err := os.ReadFile("/proc/" + entry.Name() + "/cmdline"); err == nil {
			fmt.Println(strings.TrimSpace(entry.Name() + " " + strings.NewReplacer("\x00", " ", "\n", " ").Replace(string(line))))
		}
	}
	return err
}

func tty([]string) error {
	var settings syscall.Termios
	_, _, errno := syscall.Syscall(syscall.SYS_IOCTL, os.Stdout.Fd(), syscall.TCGETS, uintptr(unsafe.Pointer(&settings)))
	if errno != 0 {
		return show("notty", nil)
	}
	return show("tty", nil)
}

func read([]string) error {
	line, err := bufio.NewReader(os.Stdin).ReadString('\n')
	if errors.Is(err, io.EOF) {
		return show("EOF", nil)
	}
	return show(strings.TrimSuffix(line, "\n"), err)
}

func head(args []string) error {
	limit, err := strconv.ParseUint(args[1], 10, 32)
	if err != nil {
		return err
	}
	file, err := os.Open(args[0])
	if err != nil {
		return err
	}
	count, err := io.Copy(io.Discard, io.LimitReader(file, int64(limit)))
	return show(strconv.FormatInt(count, 10), errors.Join(err, file.Close()))
}
