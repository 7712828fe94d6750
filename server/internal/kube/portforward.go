package kube

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/websocket"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/cri-streaming/pkg/streaming/portforward"
	"k8s.io/cri-streaming/pkg/streaming/remotecommand"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
	"k8s.io/streaming/pkg/httpstream/wsstream"

	"podagent/internal/httpapi/serving"
)

func (v *View) portForward(r *request) error {
	pod, err := v.livePod(r)
	if err != nil {
		return err
	}
	if phase := pod.Object.Status.Phase; phase == corev1.PodSucceeded || phase == corev1.PodFailed {
		return badRequestf("pod %s is not running: it is %s", pod.Name, phase)
	}
	tunnelled := offers(r.Request, portforward.WebsocketsSPDYTunnelingPortForwardV1)
	var options portforward.V4Options
	if wsstream.IsWebSocketRequest(r.Request) && !tunnelled {
		if options.Ports, err = r.ports(); err != nil {
			return err
		}
	}
	serve := func(w http.ResponseWriter, raw *http.Request) {
		portforward.ServePortForward(w, raw, forwarder{raw.Context(), v.agent, pod.Namespace}, pod.Name, string(pod.UID), &options,
			noIdleTimeout, remotecommand.DefaultStreamCreationTimeout, portforward.SupportedProtocols)
	}
	if tunnelled {
		return r.upgraded(throughTunnel(serve))
	}
	return r.upgraded(serve)
}

// ports reads the list that a plain WebSocket client gives beforehand.
func (r *request) ports() ([]int32, error) {
	var ports []int32
	for text := range strings.SplitSeq(strings.Join(r.query["ports"], ","), ",") {
		port, err := strconv.ParseUint(text, 10, 16)
		if err != nil || port == 0 {
			return nil, badRequestf("cannot forward port %q: set ports to numbers from 1 to 65535", text)
		}
		ports = append(ports, int32(port))
	}
	return ports, nil
}

// forwarder holds the session's context, as the library passes none that ends.
type forwarder struct {
	session   context.Context
	agent     Agent
	namespace string
}

// PortForward finds the pod anew for each connection, since its sandbox may have been replaced.
func (f forwarder) PortForward(_ context.Context, name, uid string, port int32, stream io.ReadWriteCloser) error {
	pod, found := f.agent.FindPod(f.namespace, name)
	if !found || string(pod.UID) != uid {
		return errors.New("the pod has been deleted")
	}
	watched := &clientStream{ReadWriter: stream}
	// The library calls this on a goroutine of its own.
	err := serving.Recovering("a forwarded port", func() error { return f.agent.PortForward(f.session, pod, port, watched) })
	if watched.broken {
		// kubectl gives up all its connections over an error on one.
		return nil
	}
	return err
}

// clientStream notes that the client has dropped one forwarded connection.
type clientStream struct {
	io.ReadWriter
	broken bool
}

func (s *clientStream) Write(p []byte) (int, error) {
	n, err := s.ReadWriter.Write(p)
	s.broken = s.broken || err != nil
	return n, err
}

// throughTunnel unwraps SPDY that comes inside a WebSocket, as kubectl sends it
// to an API server, for a server that knows only the bare kind.
func throughTunnel(serve http.HandlerFunc) http.HandlerFunc {
	return websocket.Server{
		Handshake: func(config *websocket.Config, _ *http.Request) error {
			config.Protocol = []string{portforward.WebsocketsSPDYTunnelingPortForwardV1}
			return nil
		},
		Handler: func(tunnel *websocket.Conn) {
			tunnel.PayloadType = websocket.BinaryFrame
			inner := tunnel.Request().Clone(tunnel.Request().Context())
			inner.Header = http.Header{}
			inner.Header.Set(httpstream.HeaderConnection, httpstream.HeaderUpgrade)
			inner.Header.Set(httpstream.HeaderUpgrade, spdy.HeaderSpdy31)
			inner.Header.Set(httpstream.HeaderProtocolVersion, portforward.ProtocolV1Name)
			serve(tunnelReply{tunnel}, inner)
		},
	}.ServeHTTP
}

// tunnelReply drops the inner handshake's reply, which the client does not expect.
type tunnelReply struct{ tunnel net.Conn }

func (tunnelReply) Header() http.Header         { return http.Header{} }
func (tunnelReply) WriteHeader(int)             {}
func (tunnelReply) Write(p []byte) (int, error) { return len(p), nil }

func (t tunnelReply) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return t.tunnel, bufferedOn(t.tunnel), nil
}
