package probe

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"podagent/internal/common/errclass"
)

// The health check is one call with one field each way, so it is written out
// here: the gRPC library would add several MiB to the agent's memory.
const (
	healthCheckPath = "/grpc.health.v1.Health/Check"
	// frameHeader is a compression flag and a length.
	frameHeader = 5
	// Protobuf tags of field 1, as text and as a number.
	serviceTag, statusTag = 0x0a, 0x08
	serving               = 1
)

var grpcTransport = func() *http.Transport {
	transport := &http.Transport{DisableKeepAlives: true, DisableCompression: true, Protocols: &http.Protocols{}}
	transport.Protocols.SetUnencryptedHTTP2(true)
	return transport
}()

func (t *Target) checkHealth(ctx context.Context, action *corev1.GRPCAction) error {
	address, err := t.address("", intstr.FromInt32(action.Port))
	if err != nil {
		return err
	}
	var message []byte
	if action.Service != nil && *action.Service != "" {
		message = append(binary.AppendUvarint([]byte{serviceTag}, uint64(len(*action.Service))), *action.Service...)
	}
	frame := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+healthCheckPath, bytes.NewReader(frame))
	if err != nil {
		return errclass.Mark(errInconclusive, err)
	}
	request.Header = http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}, "User-Agent": {userAgent}}
	response, err := grpcTransport.RoundTrip(request)
	if err == nil {
		defer response.Body.Close()
		err = judgeHealth(response)
	}
	if err != nil {
		return classify(fmt.Errorf("gRPC health check of %s: %w", address, err))
	}
	return nil
}

func judgeHealth(response *http.Response) error {
	frame, err := io.ReadAll(io.LimitReader(response.Body, bodyLimit))
	if err != nil {
		return err
	}
	const ok, notFound, unimplemented = "0", "5", "12"
	switch code := cmp.Or(response.Trailer.Get("Grpc-Status"), response.Header.Get("Grpc-Status")); code {
	case ok:
	case "":
		return fmt.Errorf("the answer is not gRPC (HTTP status %d)", response.StatusCode)
	case notFound:
		return errors.New("the server does not know the service")
	case unimplemented:
		return errors.New("the server does not implement grpc.health.v1.Health")
	default:
		return fmt.Errorf("gRPC status %.8q", code)
	}
	if len(frame) < frameHeader || !bytes.HasPrefix(frame[frameHeader:], []byte{statusTag, serving}) {
		return errors.New("the service is not SERVING")
	}
	return nil
}
