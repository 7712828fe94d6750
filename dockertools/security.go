package dockertools

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/docker/client"

	"podagent/agent/container"
	"podagent/internal/runspec"
)

// confine applies all of security but a seccomp profile, which has to be read.
func (b blueprint) confine(security container.Security) {
	b.config.User = security.User
	if security.Group != "" {
		b.config.User += ":" + security.Group
	}
	for _, group := range security.SupplementalGroups {
		b.host.GroupAdd = append(b.host.GroupAdd, strconv.FormatInt(group, 10))
	}
	b.host.Privileged = security.Privileged
	b.host.ReadonlyRootfs = security.ReadOnlyRoot
	// Docker grants what is in both lists, ALL included; Kubernetes drops it.
	b.host.CapDrop = security.DropCapabilities
	for _, capability := range security.AddCapabilities {
		if !slices.Contains(security.DropCapabilities, capability) {
			b.host.CapAdd = append(b.host.CapAdd, capability)
		}
	}
	if security.NoNewPrivileges {
		b.host.SecurityOpt = append(b.host.SecurityOpt, "no-new-privileges")
	}
	if security.SeccompUnconfined {
		b.host.SecurityOpt = append(b.host.SecurityOpt, "seccomp=unconfined")
	}
}

// addSeccompProfile puts the profile itself in the request, as Docker takes no path.
func (r *Runtime) addSeccompProfile(ctx context.Context, b blueprint, security container.Security) error {
	// In Kubernetes no profile binds a privileged container; in newer engines one does.
	if security.SeccompProfile == "" || security.Privileged {
		return nil
	}
	profile, err := runspec.ReadSeccompProfile(security.SeccompProfile)
	if err != nil {
		return fmt.Errorf("cannot use the seccomp profile %q: %w", security.SeccompProfile, err)
	}
	var features []string
	err = r.engine.query(ctx, func(ctx context.Context, docker *client.Client) error {
		info, err := docker.Info(ctx)
		features = info.SecurityOptions
		return err
	})
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(features, func(feature string) bool { return strings.HasPrefix(feature, "name=seccomp") }) {
		return errors.New("this host cannot enforce a seccomp profile; use a kernel and an engine built with seccomp, or remove the setting")
	}
	b.host.SecurityOpt = append(b.host.SecurityOpt, "seccomp="+profile)
	return nil
}

// startHint goes by the text, which is all that an engine passes on. Older
// engines ask for capabilities that they lack themselves, as inside a container.
func startHint(message string) string {
	if strings.Contains(message, "unable to apply caps") {
		return " (the engine itself lacks one of the capabilities; in place of privileged or ALL, add those that the container needs by name)"
	}
	return ""
}
