package proxy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/internal/testkit"
)

// filled sets every field of a message, and one that this CRI does not have.
func filled(descriptor protoreflect.MessageDescriptor) *dynamicpb.Message {
	message := dynamicpb.NewMessage(descriptor)
	for i := range descriptor.Fields().Len() {
		switch field := descriptor.Fields().Get(i); {
		case field.IsMap():
		case field.IsList():
			list := message.Mutable(field).List()
			list.Append(list.NewElement())
		case field.Kind() == protoreflect.StringKind:
			message.Set(field, protoreflect.ValueOfString(string(field.FullName())))
		case field.Kind() == protoreflect.MessageKind:
			message.Set(field, protoreflect.ValueOfMessage(filled(field.Message())))
		}
	}
	message.SetUnknown(protowire.AppendString(protowire.AppendTag(nil, 999, protowire.BytesType), string(descriptor.Name())))
	return message
}

func TestEveryRPCIsForwardedAndCanBeFailed(t *testing.T) {
	rpcs := map[string]protoreflect.MethodDescriptor{}
	declared := (&runtimeapi.VersionRequest{}).ProtoReflect().Descriptor().ParentFile().Services()
	for i := range declared.Len() {
		for j := range declared.Get(i).Methods().Len() {
			rpc := declared.Get(i).Methods().Get(j)
			rpcs[fmt.Sprintf("/%s/%s", declared.Get(i).FullName(), rpc.Name())] = rpc
		}
	}
	replies := func(rpc protoreflect.MethodDescriptor) int {
		if rpc.IsStreamingServer() {
			return 3
		}
		return 1
	}
	r := newRig(t, "", func(stream grpc.ServerStream) error {
		name, _ := grpc.MethodFromServerStream(stream)
		request := dynamicpb.NewMessage(rpcs[name].Input())
		if err := stream.RecvMsg(request); err != nil || !proto.Equal(request, filled(rpcs[name].Input())) {
			return status.Errorf(codes.DataLoss, "the request arrived as %v, %v", request, err)
		}
		var err error
		for range replies(rpcs[name]) {
			err = errors.Join(err, stream.SendMsg(filled(rpcs[name].Output())))
		}
		return err
	})
	call := func(name string) (received int, err error) {
		rpc := rpcs[name]
		stream, err := r.conn.NewStream(t.Context(), &grpc.StreamDesc{ServerStreams: rpc.IsStreamingServer()}, name)
		must(t, err)
		must(t, stream.SendMsg(filled(rpc.Input())))
		for ; ; received++ {
			reply := dynamicpb.NewMessage(rpc.Output())
			if err := stream.RecvMsg(reply); err != nil {
				return received, err
			}
			if !proto.Equal(reply, filled(rpc.Output())) {
				t.Errorf("%s: the reply arrived as %v", name, reply)
			}
		}
	}

	var names []string
	for name, rpc := range rpcs {
		names = append(names, string(rpc.Name()))
		if rpc.IsStreamingClient() {
			t.Errorf("%s streams its requests, and the proxy forwards only one", name)
		}
		r.ResetInjectors()
		if received, err := call(name); received != replies(rpc) || !errors.Is(err, io.EOF) {
			t.Errorf("%s: %d replies, then %v", name, received, err)
		}
		r.AddInjector(func(method string) error { return status.Error(codes.Aborted, method) })
		if _, err := call(name); !errors.Is(err, status.Error(codes.Aborted, string(rpc.Name()))) {
			t.Errorf("%s with an injector: %v", name, err)
		}
	}
	slices.Sort(names)
	if names = slices.Compact(names); !slices.Equal(names, Methods()) || r.forwarded.Load() != int64(len(names)) {
		t.Errorf("forwarded %d calls of %v, and Methods gives %v", r.forwarded.Load(), names, Methods())
	}
}

func TestOnlyTheServicesOfCRIAreForwarded(t *testing.T) {
	r := newRig(t, "", echo)
	must(t, r.conn.Invoke(t.Context(), "/runtime.v1.RuntimeService/FromTheFuture", &opaque{}, &opaque{}))
	wantCode(t, r.conn.Invoke(t.Context(), "/containerd.services.version.v1.Version/Version", &opaque{}, &opaque{}), codes.Unimplemented)
}

func TestEventsArriveOneByOneAndTheEndKeepsItsStatus(t *testing.T) {
	events := make(chan string)
	r := newRig(t, "", func(stream grpc.ServerStream) error {
		err := stream.SendHeader(nil)
		for id := range events {
			err = errors.Join(err, stream.SendMsg(&runtimeapi.ContainerEventResponse{ContainerId: id}))
		}
		return errors.Join(err, status.Error(codes.ResourceExhausted, "too slow"))
	})
	stream, err := r.client.GetContainerEvents(t.Context(), &runtimeapi.GetEventsRequest{})
	must(t, err)
	// Headers do not wait for the first event.
	_, err = stream.Header()
	must(t, err)
	for _, id := range []string{"a", "b"} {
		events <- id
		if event, err := stream.Recv(); event.GetContainerId() != id {
			t.Fatalf("got %v, %v, want %s", event, err, id)
		}
	}
	close(events)
	_, err = stream.Recv()
	wantCode(t, err, codes.ResourceExhausted)
}

func TestStatusesKeepTheirCodeMessageAndDetails(t *testing.T) {
	answers := make(chan error, 1)
	r := newRig(t, "", func(grpc.ServerStream) error { return <-answers })
	for code := codes.Canceled; code <= codes.Unauthenticated; code++ {
		want, err := status.New(code, "100% wrong: é\n").WithDetails(&runtimeapi.ImageSpec{Image: "detail"})
		must(t, err)
		answers <- want.Err()
		if got := status.Convert(r.version(t.Context())); !proto.Equal(got.Proto(), want.Proto()) {
			t.Errorf("got %v, want %v", got.Proto(), want.Proto())
		}
	}
}

func TestMetadataPassesBothWays(t *testing.T) {
	r := newRig(t, "", func(stream grpc.ServerStream) error {
		sent := metadata.MD{"trace-bin": metadata.ValueFromIncomingContext(stream.Context(), "trace-bin")}
		stream.SetTrailer(sent)
		return errors.Join(stream.SetHeader(sent), echo(stream))
	})
	var headers, trailers metadata.MD
	want := []string{"\x00\xff", "second"}
	must(t, r.version(metadata.NewOutgoingContext(t.Context(), metadata.MD{"trace-bin": want}), grpc.Header(&headers), grpc.Trailer(&trailers)))
	if !slices.Equal(headers["trace-bin"], want) || !slices.Equal(trailers["trace-bin"], want) {
		t.Errorf("headers %q, trailers %q", headers, trailers)
	}
}

func TestDeadlineAndCancellationReachTheRuntime(t *testing.T) {
	arrived := make(chan context.Context)
	r := newRig(t, "", func(stream grpc.ServerStream) error {
		arrived <- stream.Context()
		<-stream.Context().Done()
		return nil
	})
	ends := map[string]func() (context.Context, context.CancelFunc){
		"none":    func() (context.Context, context.CancelFunc) { return context.WithCancel(t.Context()) },
		"an hour": func() (context.Context, context.CancelFunc) { return context.WithTimeout(t.Context(), time.Hour) },
	}
	for name, newContext := range ends {
		ctx, cancel := newContext()
		result := make(chan error)
		go func() { result <- r.version(ctx) }()
		upstream := <-arrived
		want, _ := ctx.Deadline()
		if got, _ := upstream.Deadline(); got.Sub(want).Abs() > time.Minute {
			t.Errorf("%s: the deadline arrived as %v, want %v", name, got, want)
		}
		cancel()
		wantCode(t, <-result, codes.Canceled)
		<-upstream.Done()
	}
}

func TestLargeMessagesPass(t *testing.T) {
	r := newRig(t, "", echo)
	// Beyond gRPC's 4 MiB and the kubelet's 16.
	request, reply := &runtimeapi.ExecSyncResponse{Stdout: bytes.Repeat([]byte("x"), 17<<20)}, &runtimeapi.ExecSyncResponse{}
	must(t, r.conn.Invoke(t.Context(), runtimeapi.RuntimeService_ExecSync_FullMethodName, request, reply))
	if !bytes.Equal(request.Stdout, reply.Stdout) {
		t.Errorf("%d bytes came back", len(reply.Stdout))
	}
}

func TestTheRuntimeMayGoAndComeBack(t *testing.T) {
	r := newRig(t, "", echo)
	must(t, r.version(t.Context()))
	r.runtime.Stop()
	wantCode(t, r.version(t.Context()), codes.Unavailable)
	r.startRuntime(t, echo)
	testkit.Eventually(t, "a call to pass again", func() bool { return r.version(t.Context()) == nil })
}
