package timing

import (
	"context"
	"io"
	"net/netip"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
)

// Wrap returns a runtime whose calls are recorded. It is a container.Resumer if inner is.
func (r *Recorder) Wrap(inner container.Runtime) container.Runtime {
	wrapped := timed{recorder: r, inner: inner}
	if resumer, can := inner.(container.Resumer); can {
		return timedResumer{timed: wrapped, resumer: resumer}
	}
	return wrapped
}

// timed does not embed the runtime, so that a new method cannot go uncounted.
type timed struct {
	recorder *Recorder
	inner    container.Runtime
}

type timedResumer struct {
	timed
	resumer container.Resumer
}

func (t timedResumer) Resume(ctx context.Context, id container.ID) (err error) {
	defer t.recorder.record(ctx, "resume_container", time.Now(), &err)
	return t.resumer.Resume(ctx, id)
}

func (t timed) Version(ctx context.Context) (_ container.Version, err error) {
	defer t.recorder.record(ctx, "version", time.Now(), &err)
	return t.inner.Version(ctx)
}

func (t timed) ListPods(ctx context.Context, uid types.UID) (_ []container.Pod, err error) {
	defer t.recorder.record(ctx, "list_containers", time.Now(), &err)
	return t.inner.ListPods(ctx, uid)
}

func (t timed) ListAllContainers(ctx context.Context) (_ []container.Neighbour, err error) {
	defer t.recorder.record(ctx, "list_all_containers", time.Now(), &err)
	return t.inner.ListAllContainers(ctx)
}

func (t timed) PodNetwork(ctx context.Context, preferred netip.Prefix) (_ netip.Prefix, err error) {
	defer t.recorder.record(ctx, "pod_network", time.Now(), &err)
	return t.inner.PodNetwork(ctx, preferred)
}

func (t timed) RunPod(ctx context.Context, config container.SandboxConfig) (_ container.ID, err error) {
	defer t.recorder.record(ctx, "run_podsandbox", time.Now(), &err)
	return t.inner.RunPod(ctx, config)
}

func (t timed) KillPod(ctx context.Context, sandbox container.ID) (err error) {
	defer t.recorder.record(ctx, "stop_podsandbox", time.Now(), &err)
	return t.inner.KillPod(ctx, sandbox)
}

func (t timed) RemovePod(ctx context.Context, sandbox container.ID) (err error) {
	defer t.recorder.record(ctx, "remove_podsandbox", time.Now(), &err)
	return t.inner.RemovePod(ctx, sandbox)
}

func (t timed) SandboxStatus(ctx context.Context, sandbox container.ID) (_ container.SandboxStatus, err error) {
	defer t.recorder.record(ctx, "podsandbox_status", time.Now(), &err)
	return t.inner.SandboxStatus(ctx, sandbox)
}

func (t timed) CreateContainer(ctx context.Context, sandbox container.ID, config container.Config) (_ container.ID, err error) {
	defer t.recorder.record(ctx, "create_container", time.Now(), &err)
	return t.inner.CreateContainer(ctx, sandbox, config)
}

func (t timed) StartContainer(ctx context.Context, id container.ID) (err error) {
	defer t.recorder.record(ctx, "start_container", time.Now(), &err)
	return t.inner.StartContainer(ctx, id)
}

func (t timed) KillContainer(ctx context.Context, id container.ID, grace time.Duration) (err error) {
	defer t.recorder.record(ctx, "stop_container", time.Now(), &err)
	return t.inner.KillContainer(ctx, id, grace)
}

func (t timed) RemoveContainer(ctx context.Context, id container.ID) (err error) {
	defer t.recorder.record(ctx, "remove_container", time.Now(), &err)
	return t.inner.RemoveContainer(ctx, id)
}

func (t timed) ContainerStatus(ctx context.Context, id container.ID) (_ container.Status, err error) {
	defer t.recorder.record(ctx, "container_status", time.Now(), &err)
	return t.inner.ContainerStatus(ctx, id)
}

func (t timed) ImageStatus(ctx context.Context, ref string) (_ container.Image, err error) {
	defer t.recorder.record(ctx, "image_status", time.Now(), &err)
	return t.inner.ImageStatus(ctx, ref)
}

func (t timed) ListImages(ctx context.Context) (_ []container.Image, err error) {
	defer t.recorder.record(ctx, "list_images", time.Now(), &err)
	return t.inner.ListImages(ctx)
}

func (t timed) PullImage(ctx context.Context, ref string, login *container.Login, progress func(container.PullProgress)) (err error) {
	defer t.recorder.record(ctx, "pull_image", time.Now(), &err)
	return t.inner.PullImage(ctx, ref, login, progress)
}

func (t timed) RemoveImage(ctx context.Context, ref string) (err error) {
	defer t.recorder.record(ctx, "remove_image", time.Now(), &err)
	return t.inner.RemoveImage(ctx, ref)
}

func (t timed) ImageDisk(ctx context.Context) (_ container.Disk, err error) {
	defer t.recorder.record(ctx, "image_fs_info", time.Now(), &err)
	return t.inner.ImageDisk(ctx)
}

func (t timed) Logs(ctx context.Context, id container.ID, options container.LogOptions) (_ io.ReadCloser, err error) {
	defer t.recorder.record(ctx, "container_logs", time.Now(), &err)
	return t.inner.Logs(ctx, id, options)
}

func (t timed) Exec(ctx context.Context, id container.ID, command []string, outputLimit int) (_ []byte, err error) {
	defer t.recorder.record(ctx, "exec_sync", time.Now(), &err)
	return t.inner.Exec(ctx, id, command, outputLimit)
}

func (t timed) Usage(ctx context.Context, id container.ID) (_ container.Usage, err error) {
	defer t.recorder.record(ctx, "container_stats", time.Now(), &err)
	return t.inner.Usage(ctx, id)
}

func (t timed) ExecStream(ctx context.Context, id container.ID, command []string, streams container.Streams) (err error) {
	defer t.recorder.record(ctx, "exec", time.Now(), &err)
	return t.inner.ExecStream(ctx, id, command, streams)
}

func (t timed) Attach(ctx context.Context, id container.ID, streams container.Streams) (err error) {
	defer t.recorder.record(ctx, "attach", time.Now(), &err)
	return t.inner.Attach(ctx, id, streams)
}

func (t timed) PortForward(ctx context.Context, sandbox container.ID, port int32, stream io.ReadWriter) (err error) {
	defer t.recorder.record(ctx, "port_forward", time.Now(), &err)
	return t.inner.PortForward(ctx, sandbox, port, stream)
}

func (t timed) Events(ctx context.Context) (_ container.EventStream, err error) {
	defer t.recorder.record(ctx, "get_container_events", time.Now(), &err)
	return t.inner.Events(ctx)
}
