// Package streaming is the client of the URLs that CRI's Exec, Attach and
// PortForward return: SPDY streams in Kubernetes' protocols.
package streaming

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"

	"podagent/agent/container"
	"podagent/internal/common/errclass"
	"podagent/internal/common/safetext"
)

// maxMessage bounds what the server says of a failure.
const maxMessage = 16 << 10

var errLost = errclass.Errorf(container.ErrUnavailable, "lost the connection to the runtime's streaming server")

// Target is a URL of the runtime's streaming server. It works once.
type Target struct {
	URL string
	// Timeout bounds the opening of the streams.
	Timeout time.Duration
}

// session is one connection, with its streams by their type.
type session struct {
	streams map[string]httpstream.Stream
	lost    <-chan bool
	close   func()
}

// open makes the error stream and the others. The session lasts until ctx ends
// or it is closed.
func (t Target) open(ctx context.Context, protocol string, shared http.Header, kinds ...string) (*session, error) {
	opening, cancel := context.WithTimeout(ctx, t.Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(opening, http.MethodPost, t.URL, nil)
	if err != nil || request.URL.Scheme != "http" || request.URL.Port() == "" {
		// The URL's path is a token, so it is never quoted.
		return nil, errors.New("the runtime's streaming server is not at an http://host:port address; turn off its TLS and keep it on loopback")
	}
	opened, err := connect(opening, request, protocol, shared, append([]string{corev1.StreamTypeError}, kinds...))
	switch {
	case err == nil:
		stop, closeSession := context.AfterFunc(ctx, opened.close), opened.close
		opened.close = func() { stop(); closeSession() }
		return opened, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case opening.Err() != nil:
		err = fmt.Errorf("no answer within %v", t.Timeout)
	}
	return nil, errclass.Errorf(container.ErrUnavailable,
		"cannot use the runtime's streaming server at %s: %w; the agent must be on the runtime's network", request.URL.Host, err)
}

func connect(ctx context.Context, request *http.Request, protocol string, shared http.Header, kinds []string) (*session, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", request.URL.Host)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	upgraded, err := upgrade(socket, request, protocol)
	if err != nil {
		socket.Close()
		return nil, err
	}
	conn, err := spdy.NewClientConnection(upgraded)
	if err != nil {
		return nil, err
	}
	// The socket goes first, as a farewell would wait for a server that does not read.
	opened := &session{streams: map[string]httpstream.Stream{}, lost: conn.CloseChan(), close: func() { socket.Close(); conn.Close() }}
	created := make(chan error, 1)
	// Nothing interrupts the library's wait for a reply, which gives up after 30 s.
	go func() {
		var err error
		for at := 0; at < len(kinds) && err == nil; at++ {
			header := shared.Clone()
			header.Set(corev1.StreamType, kinds[at])
			opened.streams[kinds[at]], err = conn.CreateStream(header)
		}
		created <- err
	}()
	select {
	case err = <-created:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		opened.close()
		return nil, err
	}
	return opened, nil
}

func upgrade(socket net.Conn, request *http.Request, protocol string) (net.Conn, error) {
	request.Header.Set(httpstream.HeaderConnection, httpstream.HeaderUpgrade)
	request.Header.Set(httpstream.HeaderUpgrade, spdy.HeaderSpdy31)
	request.Header.Set(httpstream.HeaderProtocolVersion, protocol)
	if err := request.Write(socket); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(socket)
	response, err := http.ReadResponse(reader, request) //nolint:bodyclose // It ends with the socket.
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusSwitchingProtocols {
		return nil, fmt.Errorf("it answered %d: %s", response.StatusCode, line(readMessage(response.Body)))
	}
	if response.Header.Get(httpstream.HeaderProtocolVersion) != protocol {
		return nil, fmt.Errorf("it does not speak %s", protocol)
	}
	return upgradedConn{socket, reader}, nil
}

type upgradedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c upgradedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// Close hides that the socket was closed already, for which the library would
// keep a goroutine waiting.
func (c upgradedConn) Close() error {
	c.Conn.Close()
	return nil
}

// receive copies streams to their ends, and returns the error stream's message.
// All are read at once, as one that is not holds up the others.
func (s *session) receive(ctx context.Context, outputs map[string]io.Writer) ([]byte, error) {
	done := make(chan error, len(outputs))
	for kind, to := range outputs {
		go func() {
			_, err := io.Copy(to, s.streams[kind])
			done <- err
		}()
	}
	message := readMessage(s.streams[corev1.StreamTypeError])
	var failure error
	for range outputs {
		if err := <-done; err != nil {
			failure = err
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return message, failure
}

func readMessage(from io.Reader) []byte {
	// A message that is cut short is still the best account there is.
	message, _ := io.ReadAll(io.LimitReader(from, maxMessage))
	return message
}

func line(message []byte) string { return safetext.Line(strings.TrimSpace(string(message))) }
