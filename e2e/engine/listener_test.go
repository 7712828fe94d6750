//go:build e2e

package engine

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// listenerVariable makes the test program the process that moveRelayToMachine starts.
const listenerVariable = "PODAGENT_TEST_LISTENER"

// moveRelayToMachine has a process of the machine listen on the relay's socket, until the power is cut. The agent
// runs the network only if the engine shares its namespaces, and takes whoever listened last for the engine.
func (r *rig) moveRelayToMachine() {
	r.Helper()
	program, err := os.Executable()
	r.Must(err)
	socket, err := r.relay.listener.File()
	r.Must(err)
	defer socket.Close()
	command := exec.Command(program)
	command.Env, command.ExtraFiles = []string{listenerVariable + "=1"}, []*os.File{socket}
	_, err = command.StdinPipe()
	r.Must(err)
	output, err := command.StdoutPipe()
	r.Must(err)
	r.Must(r.engine.Launch(command))
	answer, _ := bufio.NewReader(output).ReadString('\n')
	go func() { _ = command.Wait() }()
	if answer != "<nil>\n" {
		r.Fatalf("cannot listen on the machine: %q", answer)
	}
}

func listenUntilInputEnds() {
	const socket = 3
	// Passing it on has made it block, for the relay too.
	fmt.Println(errors.Join(syscall.Listen(socket, syscall.SOMAXCONN), syscall.SetNonblock(socket, true)))
	_, _ = io.Copy(io.Discard, os.Stdin)
}
