package critools

import (
	"context"
	"fmt"
	"net"
	"os"
	"path"
	"path/filepath"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// hook stands between a call and the fake, which serve reaches.
type hook func(ctx context.Context, serve func() error) error

// fakeCRI is a CRI server with containerd's way of reserving names.
type fakeCRI struct {
	runtimeapi.UnimplementedRuntimeServiceServer
	runtimeapi.UnimplementedImageServiceServer
	socket string
	server *grpc.Server

	mu         sync.Mutex
	hooks      map[string]hook
	requests   map[string][]proto.Message
	status     *runtimeapi.StatusResponse
	names      map[string]bool
	sandboxes  map[string]*runtimeapi.PodSandboxStatus
	containers map[string]*runtimeapi.ContainerStatus
	// building, if set, is called by a create that has reserved its name.
	building func()
	pid      int
	output   []byte
	// sandboxInfo is the verbose part of a sandbox's status.
	sandboxInfo string
}

func startFake(t *testing.T, options Options) (*fakeCRI, *Runtime) {
	t.Parallel()
	dir := must(os.MkdirTemp("", "cri"))(t)
	f := &fakeCRI{
		socket: filepath.Join(dir, "s"), hooks: map[string]hook{}, requests: map[string][]proto.Message{}, status: &runtimeapi.StatusResponse{},
		names: map[string]bool{}, sandboxes: map[string]*runtimeapi.PodSandboxStatus{}, containers: map[string]*runtimeapi.ContainerStatus{},
	}
	f.listen(t)
	t.Cleanup(func() {
		f.server.Stop()
		check(t, os.RemoveAll(dir))
	})
	options.Endpoint, options.Owner = "unix://"+f.socket, dir
	return f, open(t, options)
}

func (f *fakeCRI) listen(t *testing.T) {
	server, listener := grpc.NewServer(grpc.UnaryInterceptor(f.intercept)), must(net.Listen("unix", f.socket))(t)
	runtimeapi.RegisterRuntimeServiceServer(server, f)
	runtimeapi.RegisterImageServiceServer(server, f)
	f.server = server
	go func() { _ = server.Serve(listener) }()
}

func (f *fakeCRI) intercept(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (reply any, err error) {
	method := path.Base(info.FullMethod)
	serve := func() (err error) {
		f.edit(func() {
			if reply, err = handle(ctx, request); err == nil {
				reply = proto.Clone(reply.(proto.Message))
			}
		})
		return err
	}
	var around hook
	f.edit(func() {
		around, f.requests[method] = f.hooks[method], append(f.requests[method], request.(proto.Message))
	})
	if around != nil {
		err = around(ctx, serve)
	} else {
		err = serve()
	}
	return reply, err
}

func (f *fakeCRI) edit(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *fakeCRI) on(method string, around hook) { f.edit(func() { f.hooks[method] = around }) }

func (f *fakeCRI) sent(method string) (requests []proto.Message) {
	f.edit(func() { requests = f.requests[method] })
	return requests
}

func hang(ctx context.Context, _ func() error) error {
	<-ctx.Done()
	return ctx.Err()
}

func loseReply(_ context.Context, serve func() error) error {
	_ = serve()
	return status.Error(codes.Unavailable, "lost")
}

func refuse(code codes.Code, text string) hook {
	return func(context.Context, func() error) error { return status.Error(code, text) }
}

func (f *fakeCRI) reserve(name string) (id string, err error) {
	if f.names[name] {
		return "", fmt.Errorf("the name %s is reserved", name)
	}
	f.names[name] = true
	id = fmt.Sprint("id", len(f.names))
	if building := f.building; building != nil {
		f.building = nil
		f.mu.Unlock()
		defer f.mu.Lock()
		building()
	}
	return id, nil
}

func selected(thing labelled, selector map[string]string) bool {
	for key, value := range selector {
		if thing.GetLabels()[key] != value {
			return false
		}
	}
	return true
}

func (f *fakeCRI) Version(context.Context, *runtimeapi.VersionRequest) (*runtimeapi.VersionResponse, error) {
	return &runtimeapi.VersionResponse{RuntimeName: "fake"}, nil
}

func (f *fakeCRI) Status(context.Context, *runtimeapi.StatusRequest) (*runtimeapi.StatusResponse, error) {
	return f.status, nil
}

func (f *fakeCRI) UpdateRuntimeConfig(context.Context, *runtimeapi.UpdateRuntimeConfigRequest) (*runtimeapi.UpdateRuntimeConfigResponse, error) {
	return &runtimeapi.UpdateRuntimeConfigResponse{}, nil
}

func (f *fakeCRI) RunPodSandbox(_ context.Context, request *runtimeapi.RunPodSandboxRequest) (*runtimeapi.RunPodSandboxResponse, error) {
	c := request.Config
	id, err := f.reserve(fmt.Sprint(c.Metadata.Uid, "_", c.Metadata.Attempt))
	if err == nil {
		f.sandboxes[id] = &runtimeapi.PodSandboxStatus{Id: id, Metadata: c.Metadata, Labels: c.Labels, Annotations: c.Annotations}
	}
	return &runtimeapi.RunPodSandboxResponse{PodSandboxId: id}, err
}

func (f *fakeCRI) StopPodSandbox(_ context.Context, request *runtimeapi.StopPodSandboxRequest) (*runtimeapi.StopPodSandboxResponse, error) {
	f.sandboxes[request.PodSandboxId].State = runtimeapi.PodSandboxState_SANDBOX_NOTREADY
	return &runtimeapi.StopPodSandboxResponse{}, nil
}

func (f *fakeCRI) RemovePodSandbox(_ context.Context, request *runtimeapi.RemovePodSandboxRequest) (*runtimeapi.RemovePodSandboxResponse, error) {
	delete(f.sandboxes, request.PodSandboxId)
	return &runtimeapi.RemovePodSandboxResponse{}, nil
}

func (f *fakeCRI) PodSandboxStatus(_ context.Context, request *runtimeapi.PodSandboxStatusRequest) (*runtimeapi.PodSandboxStatusResponse, error) {
	return &runtimeapi.PodSandboxStatusResponse{Status: f.sandboxes[request.PodSandboxId], Info: map[string]string{"info": f.sandboxInfo}}, nil
}

func (f *fakeCRI) ListPodSandbox(_ context.Context, request *runtimeapi.ListPodSandboxRequest) (*runtimeapi.ListPodSandboxResponse, error) {
	reply := &runtimeapi.ListPodSandboxResponse{}
	for _, s := range f.sandboxes {
		if selected(s, request.Filter.LabelSelector) {
			reply.Items = append(reply.Items, &runtimeapi.PodSandbox{Id: s.Id, Metadata: s.Metadata, State: s.State, Labels: s.Labels, Annotations: s.Annotations})
		}
	}
	return reply, nil
}

func (f *fakeCRI) CreateContainer(_ context.Context, request *runtimeapi.CreateContainerRequest) (*runtimeapi.CreateContainerResponse, error) {
	c := request.Config
	id, err := f.reserve(fmt.Sprint(request.SandboxConfig.Metadata.Uid, "_", c.Metadata.Name, "_", c.Metadata.Attempt))
	if err == nil {
		f.containers[id] = &runtimeapi.ContainerStatus{
			Id: id, Metadata: c.Metadata, Labels: c.Labels, Annotations: c.Annotations, LogPath: filepath.Join(request.SandboxConfig.LogDirectory, c.LogPath),
		}
	}
	return &runtimeapi.CreateContainerResponse{ContainerId: id}, err
}

func (f *fakeCRI) StartContainer(_ context.Context, request *runtimeapi.StartContainerRequest) (*runtimeapi.StartContainerResponse, error) {
	c := f.containers[request.ContainerId]
	c.State, c.StartedAt = runtimeapi.ContainerState_CONTAINER_RUNNING, 1
	return &runtimeapi.StartContainerResponse{}, os.WriteFile(c.LogPath, nil, 0o600)
}

func (f *fakeCRI) StopContainer(_ context.Context, request *runtimeapi.StopContainerRequest) (*runtimeapi.StopContainerResponse, error) {
	f.containers[request.ContainerId].State = runtimeapi.ContainerState_CONTAINER_EXITED
	return &runtimeapi.StopContainerResponse{}, nil
}

func (f *fakeCRI) RemoveContainer(_ context.Context, request *runtimeapi.RemoveContainerRequest) (*runtimeapi.RemoveContainerResponse, error) {
	delete(f.containers, request.ContainerId)
	return &runtimeapi.RemoveContainerResponse{}, nil
}

func (f *fakeCRI) ContainerStatus(_ context.Context, request *runtimeapi.ContainerStatusRequest) (*runtimeapi.ContainerStatusResponse, error) {
	return &runtimeapi.ContainerStatusResponse{Status: f.containers[request.ContainerId], Info: map[string]string{"info": fmt.Sprintf(`{"pid":%d}`, f.pid)}}, nil
}

func (f *fakeCRI) ListContainers(_ context.Context, request *runtimeapi.ListContainersRequest) (*runtimeapi.ListContainersResponse, error) {
	reply := &runtimeapi.ListContainersResponse{}
	for _, c := range f.containers {
		if selected(c, request.Filter.LabelSelector) {
			reply.Containers = append(reply.Containers, &runtimeapi.Container{Id: c.Id, Metadata: c.Metadata, State: c.State, Labels: c.Labels, Annotations: c.Annotations})
		}
	}
	return reply, nil
}

func (f *fakeCRI) ExecSync(context.Context, *runtimeapi.ExecSyncRequest) (*runtimeapi.ExecSyncResponse, error) {
	return &runtimeapi.ExecSyncResponse{Stdout: f.output}, nil
}

func (f *fakeCRI) ImageStatus(context.Context, *runtimeapi.ImageStatusRequest) (*runtimeapi.ImageStatusResponse, error) {
	return &runtimeapi.ImageStatusResponse{}, nil
}
