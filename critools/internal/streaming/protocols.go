package streaming

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podagent/agent/container"
	"podagent/internal/runtimes/relay"
)

const (
	// commandProtocol is the first version that reports an exit code.
	commandProtocol = "v4.channel.k8s.io"
	portProtocol    = "portforward.k8s.io"
	exitCodeCause   = "ExitCode"
)

// Command joins streams from relay.Run to an exec or an attach. That must have
// been requested with stdout, with stdin if there is one, and with stderr unless
// there is a terminal. passEnd tells the server of the end of Stdin.
func (t Target) Command(ctx context.Context, streams container.Streams, passEnd bool) error {
	kinds, outputs := []string{corev1.StreamTypeStdout}, map[string]io.Writer{corev1.StreamTypeStdout: streams.Stdout}
	if streams.Stdin != nil {
		kinds = append(kinds, corev1.StreamTypeStdin)
	}
	if streams.TTY {
		kinds = append(kinds, corev1.StreamTypeResize)
	} else {
		kinds, outputs[corev1.StreamTypeStderr] = append(kinds, corev1.StreamTypeStderr), streams.Stderr
	}
	opened, err := t.open(ctx, commandProtocol, http.Header{}, kinds...)
	if err != nil {
		return err
	}
	defer opened.close()
	if stdin := opened.streams[corev1.StreamTypeStdin]; stdin != nil && passEnd {
		relay.Feed(stdin, streams.Stdin, stdin.Close)
	} else {
		relay.Feed(stdin, streams.Stdin, nil)
	}
	if streams.TTY {
		sizes := json.NewEncoder(opened.streams[corev1.StreamTypeResize])
		relay.Resize(ctx, streams.Resize, func(size container.TerminalSize) error { return sizes.Encode(size) })
	}
	message, err := opened.receive(ctx, outputs)
	if err != nil {
		return err
	}
	return outcome(message)
}

func outcome(message []byte) error {
	if len(message) == 0 {
		return errLost
	}
	var status metav1.Status
	if json.Unmarshal(message, &status) != nil {
		return fmt.Errorf("the runtime ended the stream with %q", message)
	}
	if status.Status == metav1.StatusSuccess {
		return nil
	}
	if status.Details != nil {
		for _, cause := range status.Details.Causes {
			if code, err := strconv.Atoi(cause.Message); cause.Type == exitCodeCause && err == nil {
				return &container.ExitError{Code: code}
			}
		}
	}
	return errors.New(line([]byte(status.Message)))
}

// Port joins streams from relay.RunPort to one connection to a port.
func (t Target) Port(ctx context.Context, port int32, streams container.Streams) error {
	header := http.Header{}
	header.Set(corev1.PortHeader, strconv.Itoa(int(port)))
	header.Set(corev1.PortForwardRequestIDHeader, "0")
	opened, err := t.open(ctx, portProtocol, header, corev1.StreamTypeData)
	if err != nil {
		return err
	}
	defer opened.close()
	data := opened.streams[corev1.StreamTypeData]
	relay.Feed(data, streams.Stdin, data.Close)
	message, err := opened.receive(ctx, map[string]io.Writer{corev1.StreamTypeData: streams.Stdout})
	if err != nil {
		return err
	}
	if len(message) > 0 {
		return errors.New(line(message))
	}
	// Success is silent, and leaves the connection open for further ports.
	select {
	case <-opened.lost:
		return errLost
	default:
		return nil
	}
}
