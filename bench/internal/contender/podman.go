package contender

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"sigs.k8s.io/yaml"

	"podagent/bench/internal/program"
	"podagent/internal/testkit"
)

// Without CAP_SYS_RESOURCE the default limits cannot be set. No systemd runs in the namespaces.
const podmanConfig = `[containers]
default_ulimits = []
log_driver = "k8s-file"

[network]
network_config_dir = "%s/networks"

[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
`

const podmanStorage = `[storage]
driver = "overlay"
graphroot = "%s/storage"
runroot = "/run/containers/storage"
`

// podman plays pods one after the other, so several commands share a large number.
type podman struct {
	width
	tool
	dir, marksDir string
}

func (s *Stage) podman(ctx context.Context, dir string) (Contender, error) {
	if err := require("podman"); err != nil {
		return Contender{}, err
	}
	archive, err := testkit.DemoArchive(image, "sleep")
	if err != nil {
		return Contender{}, err
	}
	config, storage, saved := filepath.Join(dir, "containers.conf"), filepath.Join(dir, "storage.conf"), filepath.Join(dir, "image.tar")
	if err := errors.Join(
		os.WriteFile(config, fmt.Appendf(nil, podmanConfig, dir), 0o644),
		os.WriteFile(storage, fmt.Appendf(nil, podmanStorage, dir), 0o644),
		os.WriteFile(saved, archive, 0o644),
		// Its locks are there.
		hide("/dev/shm"),
	); err != nil {
		return Contender{}, err
	}
	p := &podman{tool: tool{[]string{"podman"}, []string{"CONTAINERS_CONF=" + config, "CONTAINERS_STORAGE_CONF=" + storage}}, dir: dir, marksDir: s.marksDir}
	if _, err := p.run(ctx, "load", "--input", saved); err != nil {
		return Contender{}, err
	}
	setup, err := p.run(ctx, "info", "--format",
		"podman {{.Version.Version}}, {{.Host.OCIRuntime.Name}}, {{.Host.NetworkBackend}}, {{.Store.GraphDriverName}}"+
			`{{if index .Store.GraphOptions "overlay.mount_program"}} through FUSE{{end}}`)
	return Contender{Driver: p, Setup: setup}, err
}

func (p *podman) Start(ctx context.Context, pods ...Pod) (time.Time, error) { return p.play(ctx, pods) }

func (p *podman) Edit(ctx context.Context, pod Pod) (time.Time, error) {
	return p.play(ctx, []Pod{pod}, "--replace")
}

func (p *podman) play(ctx context.Context, pods []Pod, flags ...string) (began time.Time, err error) {
	shares := make([][]byte, min(p.workers(), len(pods)))
	for i, pod := range pods {
		document, err := yaml.Marshal(pod.manifest(p.marksDir))
		if err != nil {
			return began, err
		}
		shares[i%len(shares)] = fmt.Appendf(shares[i%len(shares)], "---\n%s", document)
	}
	file := func(share int) string { return filepath.Join(p.dir, fmt.Sprint("pods-", share, ".yaml")) }
	for i, share := range shares {
		if err := os.WriteFile(file(i), share, 0o644); err != nil {
			return began, err
		}
	}
	began = time.Now()
	return began, program.InParallel(ctx, len(shares), len(shares), func(i int) error {
		_, err := p.run(ctx, append([]string{"kube", "play", file(i)}, flags...)...)
		return err
	})
}

func (p *podman) Clear(ctx context.Context) error {
	// Removing a pod that runs can stall for seconds.
	if _, err := p.run(ctx, "pod", "stop", "--all", "--time=0"); err != nil {
		return err
	}
	_, err := p.run(ctx, "pod", "rm", "--all", "--force", "--time=0")
	return err
}
