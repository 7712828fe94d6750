package proxy

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/internal/common/errclass"
)

var services = []*grpc.ServiceDesc{&runtimeapi.RuntimeService_ServiceDesc, &runtimeapi.ImageService_ServiceDesc}

// opaque declares no field, so it keeps all of a message as unknown bytes.
// Fields and methods of a newer CRI therefore pass as well.
type opaque = emptypb.Empty

// Methods returns the names of the RPCs of both services, sorted.
func Methods() []string {
	var names []string
	for _, service := range services {
		for _, method := range service.Methods {
			names = append(names, method.MethodName)
		}
		for _, stream := range service.Streams {
			names = append(names, stream.StreamName)
		}
	}
	slices.Sort(names)
	return names
}

// handle serves every RPC: each takes one request, and a unary one is a stream of one reply.
func (p *Proxy) handle(_ any, caller grpc.ServerStream) error {
	fullName, _ := grpc.MethodFromServerStream(caller)
	service, method, _ := strings.Cut(strings.TrimPrefix(fullName, "/"), "/")
	// containerd serves its own API on the same socket.
	if !slices.ContainsFunc(services, func(known *grpc.ServiceDesc) bool { return known.ServiceName == service }) {
		return status.Errorf(codes.Unimplemented, "criproxy: unknown service %q: only CRI v1 is forwarded", service)
	}
	var request opaque
	if err := caller.RecvMsg(&request); err != nil {
		return err
	}
	return p.faultFor(method).carryOut(caller.Context(), func(loseReply bool) error {
		ctx, cancel := context.WithCancel(caller.Context())
		defer cancel()
		runtime, err := p.send(ctx, fullName, &request)
		if err != nil {
			return err
		}
		if loseReply {
			return runtime.RecvMsg(&opaque{})
		}
		return relay(runtime, caller)
	})
}

// send takes the deadline, the cancellation and the metadata from the caller's ctx.
func (p *Proxy) send(ctx context.Context, fullName string, request *opaque) (grpc.ClientStream, error) {
	headers, _ := metadata.FromIncomingContext(ctx)
	// Compression is a matter of each connection.
	headers.Delete("grpc-accept-encoding")
	runtime, err := p.upstream.NewStream(metadata.NewOutgoingContext(ctx, headers), &grpc.StreamDesc{ServerStreams: true}, fullName)
	if err != nil {
		return nil, err
	}
	// After io.EOF the status is there to be read.
	if err := runtime.SendMsg(request); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return runtime, nil
}

func relay(runtime grpc.ClientStream, caller grpc.ServerStream) error {
	// A call that fails at once has no headers, only trailers.
	if headers, err := runtime.Header(); err == nil && headers != nil {
		if err := caller.SendHeader(headers); err != nil {
			return err
		}
	}
	for {
		var reply opaque
		if err := runtime.RecvMsg(&reply); err != nil {
			caller.SetTrailer(runtime.Trailer())
			return errclass.Ignore(io.EOF, err)
		}
		if err := caller.SendMsg(&reply); err != nil {
			return err
		}
	}
}
