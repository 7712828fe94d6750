//go:build e2e

package e2e

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"podagent/internal/testkit"
)

// docker is the engine that all tests share.
type docker struct {
	n      *node
	images []string
}

func newDocker(n *node) engine {
	d := &docker{n: n}
	// This runs after the containers are gone.
	n.Cleanup(func() {
		if len(d.images) > 0 {
			d.onEach(d.images, "rmi", "--force")
		}
	})
	testkit.CleanUpOwner(n.TB, n.Root)
	return d
}

func (d *docker) run(args ...string) string {
	d.n.Helper()
	return testkit.Docker(d.n.TB, args...)
}

func (d *docker) onEach(ids []string, command ...string) {
	d.n.Helper()
	d.run(append(command, ids...)...)
}

func (d *docker) ownerLabel() string { return "podagent.owner=" + d.n.Root }

func (d *docker) flags() []string      { return nil }
func (d *docker) endpointFlag() string { return "-docker_endpoint" }

func (d *docker) list() []instance {
	d.n.Helper()
	const format = `{{.ID}}|{{.Label "io.kubernetes.pod.name"}}|{{.Label "io.kubernetes.container.name"}}|{{.Label "podagent.role"}}|{{.State}}|{{.Label "` + sourceLabel + `"}}|{{.Names}} {{.Labels}}`
	var all []instance
	for line := range strings.Lines(d.run("ps", "--all", "--no-trunc", "--filter=label="+d.ownerLabel(), "--format="+format)) {
		field := strings.SplitN(line, "|", 7)
		all = append(all, instance{id: field[0], pod: field[1], name: field[2], sandbox: field[3] == "sandbox", running: field[4] == "running",
			system: field[5] == systemSource, labels: field[6]})
	}
	return all
}

func (d *docker) settings(id string) settings {
	d.n.Helper()
	found := decode[struct {
		HostConfig struct {
			Memory, MemorySwap, CPUShares int64
			Privileged                    bool
		}
		Mounts []struct{ Destination, Propagation string }
	}](d.n, d.run("inspect", "--format={{json .}}", id))
	host, options := found.HostConfig, map[string][]string{}
	for _, mount := range found.Mounts {
		options[mount.Destination] = []string{mount.Propagation}
	}
	return settings{limits{host.Memory, host.MemorySwap, host.CPUShares}, host.Privileged, options}
}

func (d *docker) exec(id string, command ...string) string {
	d.n.Helper()
	return d.run(append([]string{"exec", id}, command...)...)
}

func (d *docker) typeInto(id, text string) {
	d.n.Helper()
	attach := exec.CommandContext(d.n.Context(), "docker", "attach", "--sig-proxy=false", id)
	input, err := attach.StdinPipe()
	d.n.Must(err)
	d.n.Must(attach.Start())
	// It ends with the container, or else with the test.
	d.n.Cleanup(func() { _ = attach.Wait() })
	_, err = io.WriteString(input, text)
	d.n.Must(err)
}

func (d *docker) kill(ids ...string) {
	d.n.Helper()
	d.onEach(ids, "kill")
}

func (d *docker) remove(ids ...string) {
	d.n.Helper()
	d.onEach(ids, "rm", "--force")
}

func (d *docker) deriveImage(name, command string) string {
	d.n.Helper()
	scratch := d.run("create", d.n.image, command)
	defer d.run("rm", scratch)
	id := d.run("commit", scratch, name)
	d.images = append(d.images, id)
	return id
}

func (d *docker) loadImage(image testkit.DemoImage) string {
	d.n.Helper()
	archive, _, err := image.Archive()
	d.n.Must(err)
	file := filepath.Join(d.n.TempDir(), "image.tar")
	d.n.Must(os.WriteFile(file, archive, 0o600))
	d.run("load", "--input", file)
	d.images = append(d.images, image.Name)
	// The containerd image store does not name an image by its configuration.
	return d.run("image", "inspect", "--format={{.Id}}", image.Name)
}

// startsPrivileged is false for an engine that lacks a capability itself.
func (d *docker) startsPrivileged() bool {
	d.n.Helper()
	output, err := exec.Command("docker", "run", "--rm", "--privileged", "--network=none", d.n.image, "exit", "0").CombinedOutput()
	if err != nil {
		d.n.contains(string(output), "unable to apply caps")
	}
	return err == nil
}

func (d *docker) networkHeld() string {
	d.n.Helper()
	return d.run("network", "ls", "--quiet", "--filter=label="+d.ownerLabel())
}

func (d *docker) powerCycle() {
	d.n.Helper()
	d.kill(d.n.allContainers(isRunning)...)
}
