package dockertools

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"podagent/agent/container"
	"podagent/internal/runtimes/labels"
)

// Engine 28 makes no such file for a sandbox whose network is disabled, so the
// Runtime keeps one for each, named by its ID.
const hostnamePath = "/etc/hostname"

func (r *Runtime) hostnameFile(sandbox container.ID) string {
	return filepath.Join(r.owner, "hostnames", string(sandbox))
}

// writeHostname does not sync, as no sandbox outlives a power cut.
func (r *Runtime) writeHostname(ctx context.Context, sandbox container.ID, hostname string) error {
	file := r.hostnameFile(sandbox)
	r.sweepOnce.Do(func() { r.sweepHostnames(ctx, filepath.Dir(file)) })
	if err := os.MkdirAll(filepath.Dir(file), 0o711); err != nil {
		return err
	}
	if err := os.WriteFile(file, []byte(hostname+"\n"), 0o644); err != nil {
		return err
	}
	// Any user reads it, whatever the agent's umask.
	return os.Chmod(file, 0o644)
}

// dropHostname leaves a failure to the next sweep.
func (r *Runtime) dropHostname(sandbox container.ID) { _ = os.Remove(r.hostnameFile(sandbox)) }

// sweepHostnames drops those of sandboxes that somebody else has removed.
func (r *Runtime) sweepHostnames(ctx context.Context, dir string) {
	files, _ := os.ReadDir(dir)
	if len(files) == 0 {
		return
	}
	exists := map[container.ID]bool{}
	if r.eachOwned(ctx, r.ownerFilter(), func(_ labels.Identity, found container.Summary) { exists[found.ID] = true }) != nil {
		return
	}
	for _, file := range files {
		if id := container.ID(file.Name()); !exists[id] {
			r.dropHostname(id)
		}
	}
}

// addHostname mounts the sandbox's file, if it has one and the container brings none.
func (r *Runtime) addHostname(b createRequest, sandbox container.ID, mounts []container.Mount) {
	file := r.hostnameFile(sandbox)
	if _, err := os.Stat(file); err != nil || slices.ContainsFunc(mounts, func(m container.Mount) bool { return path.Clean(m.ContainerPath) == hostnamePath }) {
		return
	}
	// Only the short form has the engine label it for SELinux, and that cannot hold a colon.
	switch {
	case strings.Contains(file, ":"):
		b.bind(container.Mount{HostPath: file, ContainerPath: hostnamePath, ReadOnly: b.host.ReadonlyRootfs})
	case b.host.ReadonlyRootfs:
		b.host.Binds = []string{file + ":" + hostnamePath + ":ro,z"}
	default:
		b.host.Binds = []string{file + ":" + hostnamePath + ":z"}
	}
}
