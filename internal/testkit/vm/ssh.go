package vm

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"podagent/internal/host/cmdline"
	"podagent/internal/testkit"
)

const (
	sshPort = 22
	// greetingLimit is short, since QEMU accepts a connection before the machine listens, and then retries ever more slowly.
	greetingLimit = 10 * time.Second
)

func (m *Machine) connect() error {
	conn, err := net.Dial("tcp", m.Address(sshPort))
	if err != nil {
		return err
	}
	_ = conn.SetDeadline(time.Now().Add(greetingLimit))
	session, channels, requests, err := ssh.NewClientConn(conn, "", &ssh.ClientConfig{
		User: "root", Auth: []ssh.AuthMethod{ssh.PublicKeys(m.key)},
		HostKeyCallback: func(string, net.Addr, ssh.PublicKey) error { return conn.SetDeadline(time.Now().Add(Patience)) },
	})
	if err != nil {
		return err
	}
	m.client = ssh.NewClient(session, channels, requests)
	return conn.SetDeadline(time.Time{})
}

func (m *Machine) disconnect() {
	if m.client != nil {
		_ = m.client.Close()
		m.client = nil
	}
}

var errOff = errors.New("the machine is off")

func (m *Machine) run(script string, input io.Reader) (string, error) {
	client := m.client
	if client == nil {
		return "", errOff
	}
	defer time.AfterFunc(Patience, func() { _ = client.Close() }).Stop()
	session, err := client.NewSession()
	if err != nil {
		return "", err
	}
	defer session.Close()
	session.Stdin = input
	output, err := session.Output("exec 2>&1; set -e; " + script)
	return strings.TrimSpace(string(output)), err
}

// Try runs a script as root, up to its first command that fails, and returns what it has printed.
func (m *Machine) Try(script string) (string, error) { return m.run(script, nil) }

// Sh runs a script that must succeed, and print each of parts.
func (m *Machine) Sh(script string, parts ...string) string {
	m.Helper()
	return testkit.ExpectScript(m, m.Try, script, parts...)
}

// Put writes a file.
func (m *Machine) Put(path string, content io.Reader) {
	m.Helper()
	if output, err := m.run("cat >"+cmdline.ShellWord(path), content); err != nil {
		m.Fatalf("cannot write %s: %v\n%s", path, err, output)
	}
}

// Dial connects from inside the machine, as root.
func (m *Machine) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	if m.client == nil {
		return nil, errOff
	}
	return m.client.DialContext(ctx, network, address)
}

// Await polls until condition holds, seldom enough to leave the machine its CPU.
func (m *Machine) Await(what string, condition func() bool) {
	m.Helper()
	testkit.Within(m, Patience, what, func() bool {
		held := condition()
		if !held {
			time.Sleep(time.Second)
		}
		return held
	})
}
