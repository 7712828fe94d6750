package dockertools

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/internal/runtimes/outcome"
	"podagent/internal/runtimes/runconfig"
)

// confine applies the parts of security that need no look at the engine or a file.
func (b createRequest) confine(security container.Security) {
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
	if security.AppArmorUnconfined {
		b.host.SecurityOpt = append(b.host.SecurityOpt, "apparmor=unconfined")
	}
}

func (b createRequest) label(options corev1.SELinuxOptions) {
	for _, part := range [][2]string{{"user", options.User}, {"role", options.Role}, {"type", options.Type}, {"level", options.Level}} {
		if part[1] != "" {
			b.host.SecurityOpt = append(b.host.SecurityOpt, "label="+part[0]+":"+part[1])
		}
	}
}

// addSELinuxLabel names the sandbox's level, which Docker passes on only to a container with no options.
func (r *Runtime) addSELinuxLabel(ctx context.Context, b createRequest, security container.Security) error {
	options := security.SELinux
	// In Kubernetes no label binds a privileged container; in Docker one that is asked for does.
	if options == (corev1.SELinuxOptions{}) || security.Privileged {
		return nil
	}
	if options.Level == "" {
		sandbox, err := r.inspect(ctx, roleSandbox, b.identity.Sandbox)
		if err != nil {
			return err
		}
		options.Level = runconfig.SELinuxLevel(sandbox.MountLabel)
	}
	b.label(options)
	return nil
}

// addAppArmorProfile asks first, since an engine without AppArmor ignores a profile.
func (r *Runtime) addAppArmorProfile(ctx context.Context, b createRequest, security container.Security) error {
	if security.AppArmorProfile == "" {
		return nil
	}
	b.host.SecurityOpt = append(b.host.SecurityOpt, "apparmor="+security.AppArmorProfile)
	return r.requireFeature(ctx, "apparmor", outcome.CannotEnforce("an AppArmor profile", "enable AppArmor, install apparmor_parser and restart Docker"))
}

// requireFeature returns lacking unless the engine lists that security option.
func (r *Runtime) requireFeature(ctx context.Context, name string, lacking error) error {
	info, err := r.engine.info(ctx)
	if err == nil && !slices.ContainsFunc(info.SecurityOptions, func(feature string) bool { return strings.HasPrefix(feature, "name="+name) }) {
		return lacking
	}
	return err
}

// addSeccompProfile puts the profile itself in the request, as Docker takes no path.
func (r *Runtime) addSeccompProfile(ctx context.Context, b createRequest, security container.Security) error {
	// In Kubernetes no profile binds a privileged container; in newer engines one does.
	if security.SeccompProfile == "" || security.Privileged {
		return nil
	}
	profile, err := runconfig.ReadSeccompProfile(security.SeccompProfile)
	if err != nil {
		return fmt.Errorf("cannot use the seccomp profile %q: %w", security.SeccompProfile, err)
	}
	b.host.SecurityOpt = append(b.host.SecurityOpt, "seccomp="+profile)
	return r.requireFeature(ctx, "seccomp", outcome.CannotEnforce("a seccomp profile", "use a kernel and an engine built with seccomp"))
}

// startHint goes by the text, which is all that an engine passes on. Older
// engines ask for capabilities that they lack themselves, as inside a container.
func startHint(message string) string {
	if strings.Contains(message, "unable to apply caps") {
		return " (the engine itself lacks one of the capabilities; in place of privileged or ALL, add those that the container needs by name)"
	}
	return ""
}
