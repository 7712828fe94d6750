package worker

import (
	"context"
	"errors"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"podagent/agent/container"
	"podagent/agent/internal/netfiles"
	"podagent/agent/internal/plan"
	"podagent/agent/internal/podspec"
	"podagent/agent/internal/status"
	"podagent/agent/internal/volumes"
)

func (op *operation) create(ctx context.Context) status.Trouble {
	// Variables are fixed at the start, so a Service declared with the pod must
	// have its address by then. If that fails, the Service says why.
	_ = op.Services.Await(ctx)
	spec, facts := op.version.Container(op.Name), op.facts(op.identity, op.live)
	op.serviceEnv = facts.Services
	config, err := op.version.RunConfig(spec, facts)
	if err == nil {
		config.Security, err = op.security(ctx, spec)
	}
	if err != nil {
		return op.failed(reasonConfig, err)
	}
	config.Pod, config.Meta, config.ImageID = op.identity, op.Meta, op.imageID
	if err := op.mount(&config, spec, facts); err != nil {
		return op.failed(reasonMount, err)
	}
	op.created, err = op.Runtime.CreateContainer(ctx, op.Sandbox, config)
	if errors.Is(err, container.ErrNotFound) {
		_, _ = op.image(ctx)
	}
	return op.failed(reasonCreate, err)
}

// failed hides secrets, which a runtime may quote from a command or a path.
func (op *operation) failed(reason string, err error) status.Trouble {
	trouble := failed(reason, err)
	trouble.Message = op.secrets.Redact(trouble.Message)
	return trouble
}

// image also notes when the pinned image has been deleted.
func (op *operation) image(ctx context.Context) (container.Image, error) {
	image, err := op.Runtime.ImageStatus(ctx, op.imageID)
	op.imageGone = errors.Is(err, container.ErrNotFound)
	return image, err
}

func (op *operation) security(ctx context.Context, spec *corev1.Container) (container.Security, error) {
	security, err := op.version.Security(spec, filepath.Join(op.RootDir, "seccomp"), func() (string, error) {
		image, err := op.image(ctx)
		return image.User, err
	})
	if security.Privileged && !op.AllowPrivileged {
		return security, errors.New("the container is privileged: start the agent with -allow_privileged")
	}
	return security, err
}

func (op *operation) mount(config *container.Config, spec *corev1.Container, facts podspec.Facts) error {
	request, err := mountRequest(op.version, spec, facts)
	if err != nil {
		return err
	}
	request.Attempt, request.Sandbox, request.Rehearsal = op.Meta.Attempt, op.Sandbox, op.rehearsal
	if config.Mounts, config.Devices, err = op.volumes.Mount(request); err != nil {
		return err
	}
	add := func(mount container.Mount) {
		if !slices.ContainsFunc(config.Mounts, func(own container.Mount) bool { return path.Clean(own.ContainerPath) == mount.ContainerPath }) {
			config.Mounts = append(config.Mounts, mount)
		}
	}
	pod := op.version.Pod
	resolver, needed, err := netfiles.WriteResolver(string(op.dir), pod, op.live.Nameserver)
	if needed {
		add(resolver)
	}
	if err != nil {
		return err
	}
	hosts, err := op.hostsFile()
	add(hosts)
	return err
}

func (op *operation) hostsFile() (container.Mount, error) {
	pod := op.version.Pod
	if op.rehearsal || op.Kind == plan.Create {
		// Running containers may read it, and this one's start will write it.
		return netfiles.KeepHosts(string(op.dir))
	}
	names, _ := op.Services.Hosts(pod.Namespace)
	return netfiles.WriteHosts(string(op.dir), pod, podspec.Hostname(pod), op.live.IP, names)
}

// complete readies the files of a container that was created earlier: before
// the pod had an address, or while another version was in force.
func (op *operation) complete() status.Trouble {
	return op.failed(reasonMount, op.mount(&container.Config{}, op.version.Container(op.Name), op.facts(op.identity, op.live)))
}

// mountRequest returns what it can even with an error.
func mountRequest(version *podspec.Version, spec *corev1.Container, facts podspec.Facts) (volumes.Request, error) {
	files, filesErr := version.Files(spec, facts)
	subPaths, pathsErr := version.SubPaths(spec, facts)
	return volumes.Request{Pod: version.Pod, Container: spec, Hash: version.Hash(spec.Name), SubPaths: subPaths, Files: files}, errors.Join(filesErr, pathsErr)
}

func (p pod) facts(identity container.PodIdentity, live container.SandboxStatus) podspec.Facts {
	host, _ := p.Host()
	// Neither call fails on a machine where the agent got this far.
	var memory syscall.Sysinfo_t
	var disk syscall.Statfs_t
	_, _ = syscall.Sysinfo(&memory), syscall.Statfs(p.RootDir, &disk)
	amount := func(n int64) resource.Quantity { return *resource.NewQuantity(n, resource.DecimalSI) }
	return podspec.Facts{UID: identity.UID, NodeName: host.Name, HostIP: host.IP, PodIP: live.IP, Services: p.Services.Env(identity.Namespace), Capacity: corev1.ResourceList{
		corev1.ResourceCPU:              amount(int64(runtime.NumCPU())),
		corev1.ResourceMemory:           amount(int64(memory.Totalram) * int64(memory.Unit)),
		corev1.ResourceEphemeralStorage: amount(int64(disk.Blocks) * disk.Bsize),
	}}
}
