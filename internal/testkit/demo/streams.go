package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"
	"unsafe"
)

func relay([]string) error {
	_, err := io.Copy(os.Stdout, os.Stdin)
	return err
}

// awaitSize polls, as a size may be set before a signal could be caught.
func awaitSize(args []string) error {
	for {
		var size struct{ rows, columns, _, _ uint16 }
		if _, _, errno := syscall.Syscall(syscall.SYS_IOCTL, os.Stdout.Fd(), syscall.TIOCGWINSZ, uintptr(unsafe.Pointer(&size))); errno != 0 {
			return errno
		}
		if fmt.Sprintf("%dx%d", size.columns, size.rows) == args[0] {
			return show("size "+args[0], nil)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func tcpEcho(args []string) error {
	listener, err := net.Listen("tcp", args[0])
	if err != nil {
		return err
	}
	fmt.Println("echoing")
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go func() {
			defer conn.Close()
			echoLines(conn)
		}()
	}
}

func echoLines(conn io.ReadWriter) {
	for lines := bufio.NewScanner(conn); lines.Scan() && lines.Text() != "quit"; {
		fmt.Fprintln(conn, lines.Text())
	}
	fmt.Fprintln(conn, "bye")
}
