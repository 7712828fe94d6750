package system

import (
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/agent/internal/network"
	"podagent/agent/internal/network/netd"
	"podagent/agent/internal/pod/poddir"
	"podagent/agent/internal/pod/podspec"
	"podagent/agent/internal/store"
	"podagent/internal/runtimes/capabilities"
)

const (
	executable = "/proc/self/exe"
	configDir  = "netd"
	configName = "config.json"
	// grace is short, as it takes no query meanwhile. relievedGrace is for one whose successor
	// does, and is how long it goes on with the IPv6 clients that it has.
	grace, relievedGrace int64 = 1, 60 * 60
)

// Dir holds all that the system's pods have on the disk.
func Dir(rootDir string) string { return filepath.Join(rootDir, "system") }

// Owns tells a pod of the agent's own from a user's.
func Owns(pod container.PodIdentity) bool { return pod.Source == capabilities.SystemSource }

// build differs between executables.
var build = sync.OnceValue(func() string {
	// If this fails, so does the copy, which says why.
	info, err := os.Stat(executable)
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
})

// identity differs whenever the pod that runs could not go by the config: also for a new address, which
// no query would tell it of, and for a directory that was made again, since it has the old one mounted.
func (d *Daemon) identity(listen netip.AddrPort) container.PodIdentity {
	var dir syscall.Stat_t
	// If this fails, so has the config's write, which says why.
	_ = syscall.Stat(filepath.Dir(d.configPath()), &dir)
	uid := store.DerivedUID(d.shared.RootDir, fmt.Sprint(build(), dir.Ino, listen))
	return container.PodIdentity{UID: uid, Namespace: "podagent-system", Name: "netd", Source: capabilities.SystemSource}
}

// install readies what this build's pod needs, and declares it.
func (d *Daemon) install(ctx context.Context, identity container.PodIdentity) (podspec.Declaration, error) {
	declared := podspec.Declaration{PodIdentity: identity, Created: time.Unix(0, 0).UTC()}
	program, err := placeProgram(filepath.Join(string(poddir.For(d.shared.RootDir, declared.UID)), netd.Program))
	if err != nil {
		return declared, fmt.Errorf("cannot copy its program: %w", err)
	}
	image, err := d.ceder.SystemImage(ctx)
	if err != nil {
		return declared, err
	}
	inside := func(name string) string { return path.Join("/podagent", name) }
	spec := corev1.Container{
		Name: declared.Name, Image: image, ImagePullPolicy: corev1.PullIfNotPresent,
		Command: []string{inside(netd.Program), path.Join(inside(configDir), configName)},
		SecurityContext: &corev1.SecurityContext{
			// Only root keeps a capability, and reads the config.
			RunAsUser: new(int64(0)), ReadOnlyRootFilesystem: new(true), AllowPrivilegeEscalation: new(false),
			Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}, Add: []corev1.Capability{"NET_BIND_SERVICE"}},
			// The type of containers may not read the root directory.
			SELinuxOptions: &corev1.SELinuxOptions{Type: podspec.Unconfined},
		},
	}
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		HostNetwork: true, DNSPolicy: corev1.DNSDefault, RestartPolicy: corev1.RestartPolicyAlways, TerminationGracePeriodSeconds: new(grace),
	}}
	mount := func(from, to string) {
		name := fmt.Sprint("host-", len(pod.Spec.Volumes))
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: from}}})
		spec.VolumeMounts = append(spec.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: to, ReadOnly: true})
	}
	mount(program, inside(netd.Program))
	mount(filepath.Dir(d.configPath()), inside(configDir))
	for _, dir := range libraries(program) {
		mount(dir, dir)
	}
	pod.Namespace, pod.Name, pod.Spec.Containers = declared.Namespace, declared.Name, []corev1.Container{spec}
	declared.Pod = pod
	return declared, nil
}

// placeProgram returns a copy of the agent's, since `cp` could not upgrade a file that
// the pod runs. Rather than take the last of the disk, it returns the agent's own.
func placeProgram(at string) (string, error) {
	const spare = 256 << 20
	if _, err := os.Stat(at); !errors.Is(err, fs.ErrNotExist) {
		return at, err
	}
	var disk syscall.Statfs_t
	if err := cmp.Or(os.MkdirAll(filepath.Dir(at), 0o700), syscall.Statfs(filepath.Dir(at), &disk)); err != nil {
		return "", err
	}
	if int64(disk.Bavail)*disk.Bsize < spare {
		return os.Executable()
	}
	return at, copyExecutable(at)
}

func copyExecutable(to string) error {
	from, err := os.Open(executable)
	if err != nil {
		return err
	}
	defer from.Close()
	partial, err := os.OpenFile(to+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o700)
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	_, err = io.Copy(partial, from)
	if err = errors.Join(err, partial.Sync(), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), to)
}

// libraries returns the directories that a program needs if it was built with cgo.
func libraries(program string) []string {
	file, err := elf.Open(program)
	if err != nil {
		return nil
	}
	defer file.Close()
	if !slices.ContainsFunc(file.Progs, func(segment *elf.Prog) bool { return segment.Type == elf.PT_INTERP }) {
		return nil
	}
	return slices.DeleteFunc([]string{"/lib", "/lib64", "/usr/lib", "/usr/lib64"}, func(dir string) bool {
		_, err := os.Stat(dir)
		return err != nil
	})
}

// onHost is the network of a pod that the network depends on, and that so waits for none of it.
type onHost struct{}

func (onHost) Join(context.Context, types.UID, bool) (string, error)       { return container.OnHost, nil }
func (onHost) Hold(types.UID, netip.Addr)                                  {}
func (onHost) AddressOf(types.UID) netip.Addr                              { return netip.Addr{} }
func (onHost) AwaitConnected(context.Context, container.ID) error          { return nil }
func (onHost) Await(context.Context) error                                 { return nil }
func (onHost) Env(string) []container.EnvVar                               { return nil }
func (onHost) NamesFor(*corev1.Pod, container.SandboxStatus) network.Names { return network.Names{} }
func (onHost) Drain(context.Context, types.UID, time.Duration)             {}
