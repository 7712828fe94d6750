package dockertools

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/distribution/reference"
	dockercontainer "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/go-connections/nat"
	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
)

const (
	logFileSize  = "10m"
	logFileCount = "2"
	sandboxUser  = "65535:65535"

	// The period is in microseconds; the bounds are the kernel's.
	cpuPeriod     = 100_000
	minMillicores = 10
	maxMillicores = 100_000_000
	minCPUShares  = 2
	maxCPUShares  = 262_144
)

// blueprint is a create request, short of the name's random suffix.
type blueprint struct {
	identity identity
	config   *dockercontainer.Config
	host     *dockercontainer.HostConfig
}

func newBlueprint(who identity, image string) blueprint {
	return blueprint{
		identity: who,
		config: &dockercontainer.Config{
			Image:  image,
			Labels: who.labels(),
			// Probes are the agent's job, and an image's own check would cost an exec.
			Healthcheck: &dockercontainer.HealthConfig{Test: []string{"NONE"}},
		},
		host: &dockercontainer.HostConfig{
			RestartPolicy: dockercontainer.RestartPolicy{Name: dockercontainer.RestartPolicyDisabled},
			Init:          new(false),
		},
	}
}

func sandboxBlueprint(owner string, base sandboxBase, config container.SandboxConfig) blueprint {
	config.Meta.Image = base.image
	b := newBlueprint(identity{owner: owner, role: roleSandbox, pod: config.Pod, meta: config.Meta}, base.image)
	b.config.Hostname = config.Hostname
	b.config.User = sandboxUser
	b.config.ExposedPorts, b.host.PortBindings = portBindings(config.Ports)
	b.host.NetworkMode = dockercontainer.NetworkMode(base.networkID)
	b.host.IpcMode = dockercontainer.IPCModeShareable
	b.host.CapDrop = []string{"ALL"}
	b.host.SecurityOpt = []string{"no-new-privileges"}
	b.host.ReadonlyRootfs = true
	b.host.LogConfig.Type = "none"
	return b
}

func portBindings(ports []container.PortMapping) (nat.PortSet, nat.PortMap) {
	exposed, bindings := nat.PortSet{}, nat.PortMap{}
	for _, mapping := range ports {
		protocol := strings.ToLower(string(cmp.Or(mapping.Protocol, corev1.ProtocolTCP)))
		port := nat.Port(fmt.Sprintf("%d/%s", mapping.ContainerPort, protocol))
		exposed[port] = struct{}{}
		// Docker would publish a host port of zero on a random one.
		if mapping.HostPort != 0 {
			bindings[port] = append(bindings[port], nat.PortBinding{HostIP: mapping.HostIP, HostPort: strconv.Itoa(int(mapping.HostPort))})
		}
	}
	return exposed, bindings
}

func containerBlueprint(owner string, sandbox container.ID, config container.Config) blueprint {
	b := newBlueprint(identity{owner: owner, role: roleContainer, pod: config.Pod, meta: config.Meta, sandbox: sandbox}, config.ImageID)
	// An empty list that is not nil would suppress the image's entrypoint.
	if len(config.Command) > 0 {
		b.config.Entrypoint = config.Command
	}
	if len(config.Args) > 0 {
		b.config.Cmd = config.Args
	}
	b.config.WorkingDir = config.WorkingDir
	for _, variable := range config.Env {
		b.config.Env = append(b.config.Env, variable.Name+"="+variable.Value)
	}
	// For stops that the agent does not make, such as the engine's shutdown.
	if config.Meta.Grace > 0 {
		b.config.StopTimeout = new(wholeSeconds(config.Meta.Grace))
	}

	b.host.NetworkMode = dockercontainer.NetworkMode("container:" + sandbox)
	b.host.IpcMode = dockercontainer.IpcMode("container:" + sandbox)
	b.host.Privileged = config.Security.Privileged
	b.host.Resources = resources(config.Resources)
	b.host.LogConfig = dockercontainer.LogConfig{
		Type:   "json-file",
		Config: map[string]string{"max-size": logFileSize, "max-file": logFileCount},
	}
	// Unlike Binds, Mounts does not make up a directory for a missing source.
	for _, m := range config.Mounts {
		b.host.Mounts = append(b.host.Mounts, mount.Mount{Type: mount.TypeBind, Source: m.HostPath, Target: m.ContainerPath, ReadOnly: m.ReadOnly})
	}
	return b
}

func resources(limits container.Resources) dockercontainer.Resources {
	// MemorySwap counts memory and swap together.
	result := dockercontainer.Resources{Memory: limits.MemoryLimit, MemorySwap: limits.MemoryLimit}
	if limits.CPUShares > 0 {
		result.CPUShares = min(max(limits.CPUShares, minCPUShares), maxCPUShares)
	}
	// A quota, since NanoCPUs is refused above the host's number of cores.
	if limits.CPULimit > 0 {
		result.CPUPeriod = cpuPeriod
		result.CPUQuota = min(max(limits.CPULimit, minMillicores), maxMillicores) * cpuPeriod / 1000
	}
	return result
}

// droppedLimit names a limit that was asked for and not kept, with the remedy.
// Swap is left out: no manifest declares it, and small boards often cannot count it.
func droppedLimit(asked, kept dockercontainer.Resources) error {
	dropped := func(limit, remedy string) error {
		return fmt.Errorf("this host cannot enforce %s; %s, or remove the setting", limit, remedy)
	}
	switch {
	case asked.Memory != 0 && kept.Memory != asked.Memory:
		return dropped("a memory limit", "enable the memory cgroup (boot with cgroup_enable=memory)")
	case asked.CPUQuota != 0 && kept.CPUQuota != asked.CPUQuota:
		return dropped("a CPU limit", "enable the cpu cgroup with CFS quotas")
	case asked.CPUShares != 0 && kept.CPUShares != asked.CPUShares:
		return dropped("a CPU weight", "enable the cpu cgroup")
	}
	return nil
}

// imageName makes a reference or an ID fit for a request's path. A name gets
// its tag, because Docker would also try a bare "db" as the start of an ID.
func imageName(ref string) (string, error) {
	parsed, err := reference.ParseAnyReference(ref)
	if err != nil {
		return "", fmt.Errorf("%q is not an image reference: %w", ref, refusal{err})
	}
	if named, ok := parsed.(reference.Named); ok {
		return reference.FamiliarString(reference.TagNameOnly(named)), nil
	}
	return parsed.String(), nil
}
