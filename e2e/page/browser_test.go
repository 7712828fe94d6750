//go:build e2e

package page

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// otherName leads to loopback in the browser, which can resolve nothing else.
const otherName = "box.test"

// params is the argument of a DevTools command.
type params map[string]any

// message is a reply or an event of the DevTools protocol.
type message struct {
	ID        int
	SessionID string
	Method    string
	Params    json.RawMessage
	Result    json.RawMessage
	Error     *struct{ Message string }
}

// browser is a Chromium, driven through its DevTools pipe.
type browser struct {
	network  network
	process  *exec.Cmd
	commands *os.File

	mu        sync.Mutex
	lastID    int
	waiting   map[int]chan message
	listeners map[string]func(message)
}

func launch(profile string) (*browser, error) {
	own, err := newNetwork()
	if err != nil {
		return nil, err
	}
	theirIn, commands, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirIn.Close()
	replies, theirOut, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirOut.Close()
	// Chromium's sandbox does not start as root. It loads only the page under test.
	process := exec.Command("chromium", "--headless", "--no-sandbox", "--remote-debugging-pipe", "--user-data-dir="+profile,
		"--disable-gpu", "--disable-dev-shm-usage", "--disable-extensions", "--no-first-run", "--no-proxy-server", "--hide-scrollbars",
		"--disable-background-networking", "--disable-component-update", "--ignore-certificate-errors", "--no-startup-window",
		"--host-resolver-rules=MAP "+otherName+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	process.Env = append(os.Environ(), "HOME="+profile, "TMPDIR="+profile)
	process.ExtraFiles = []*os.File{theirIn, theirOut}
	process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := own.within(process.Start); err != nil {
		return nil, fmt.Errorf("cannot start the browser (install the package chromium): %w", err)
	}
	b := &browser{network: own, process: process, commands: commands, waiting: map[int]chan message{}, listeners: map[string]func(message){}}
	go b.receive(bufio.NewReader(replies))
	return b, nil
}

func (b *browser) close() {
	_ = syscall.Kill(-b.process.Process.Pid, syscall.SIGKILL)
	_ = b.process.Wait()
}

func (b *browser) receive(replies *bufio.Reader) {
	for {
		frame, err := replies.ReadBytes(0)
		var got message
		if err != nil || json.Unmarshal(frame[:len(frame)-1], &got) != nil {
			return
		}
		b.mu.Lock()
		waiter, listener := b.waiting[got.ID], b.listeners[got.SessionID]
		delete(b.waiting, got.ID)
		b.mu.Unlock()
		if waiter != nil {
			waiter <- got
		} else if listener != nil {
			listener(got)
		}
	}
}

func (b *browser) listen(session string, listener func(message)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.listeners[session] = listener
}

// call addresses the browser itself when session is empty. result may be nil.
func (b *browser) call(session, method string, arguments params, result any) error {
	reply := make(chan message, 1)
	b.mu.Lock()
	b.lastID++
	b.waiting[b.lastID] = reply
	frame, err := json.Marshal(struct {
		ID        int    `json:"id"`
		SessionID string `json:"sessionId,omitempty"`
		Method    string `json:"method"`
		Params    params `json:"params,omitempty"`
	}{b.lastID, session, method, arguments})
	if err == nil {
		_, err = b.commands.Write(append(frame, 0))
	}
	b.mu.Unlock()
	if err != nil {
		return err
	}
	select {
	case got := <-reply:
		if got.Error != nil {
			return errors.New(method + ": " + got.Error.Message)
		}
		if result == nil {
			return nil
		}
		return json.Unmarshal(got.Result, result)
	case <-time.After(2 * time.Minute):
		return errors.New(method + ": the browser does not answer")
	}
}
