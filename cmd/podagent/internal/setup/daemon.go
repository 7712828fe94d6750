package setup

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// tasks returns the bundles of what runs in one of containerd's namespaces. They are there while the daemon is down too.
func tasks(stateDir, namespace string) (bundles []string) {
	dir := filepath.Join(stateDir, "io.containerd.runtime.v2.task", namespace)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		bundles = append(bundles, filepath.Join(dir, entry.Name()))
	}
	return bundles
}

// checkDriver refuses to change the cgroup driver under pods: no container could start in them any more.
func checkDriver(stateDir string, systemd bool) error {
	for _, bundle := range tasks(stateDir, criNamespace) {
		var spec struct{ Linux struct{ CgroupsPath string } }
		text, _ := os.ReadFile(filepath.Join(bundle, "config.json"))
		if json.Unmarshal(text, &spec) != nil || spec.Linux.CgroupsPath == "" {
			continue
		}
		// The systemd driver's paths are slice:prefix:name.
		if strings.Contains(spec.Linux.CgroupsPath, ":") != systemd {
			return fmt.Errorf("the cgroup driver must change, and pods run with the present one, such as container %.12s; "+
				"run `systemctl stop podagent` and `podagent reset`, and then this command again. The pods return when the agent starts", filepath.Base(bundle))
		}
	}
	return nil
}

// checkDocker refuses a restart that systemd would pass on to Docker, and so to its containers.
func checkDocker(ctx context.Context, stateDir string) error {
	if len(tasks(stateDir, "moby")) == 0 {
		return nil
	}
	dependents, err := run(ctx, nil, "systemctl", "show", "--value", "--property=RequiredBy,BoundBy,ConsistsOf", unit)
	if err == nil && strings.Contains(dependents, "docker.service") {
		err = fmt.Errorf("docker.service restarts with %s, which would stop its containers; when that suits you, run `systemctl stop docker`, and then this command again", unit)
	}
	return err
}

func restart(ctx context.Context) error {
	_, err := run(ctx, nil, "systemctl", "restart", unit)
	return err
}

func run(ctx context.Context, stdin io.Reader, program string, args ...string) (string, error) {
	command := exec.CommandContext(ctx, program, args...)
	var complaints bytes.Buffer
	command.Stdin, command.Stderr = stdin, &complaints
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("`%s %s` fails: %s", program, strings.Join(args, " "), cmp.Or(strings.Join(strings.Fields(complaints.String()), " "), err.Error()))
	}
	return string(output), nil
}
