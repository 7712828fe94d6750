package validate

import (
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podagent/manifests/internal/report"
)

const (
	// capabilityNames are those of Linux, in the order of their numbers.
	capabilityNames = "CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE " +
		"NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE " +
		"SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE " +
		"AUDIT_CONTROL SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE"
	// ipcSysctls are the ones under "kernel." that an IPC namespace has.
	ipcSysctls = "sem msgmax msgmnb msgmni shmall shmmax shmmni shm_rmid_forced"
)

func (v *validator) podSecurity(spec *report.Path) {
	if v.spec.HostPID && isTrue(v.spec.ShareProcessNamespace) {
		v.Errorf(spec.Key("shareProcessNamespace"), "cannot be combined with hostPID, which already shares the host's processes")
	}
	context, path := v.spec.SecurityContext, spec.Key("securityContext")
	v.id(path.Key("runAsUser"), context.RunAsUser)
	v.id(path.Key("runAsGroup"), context.RunAsGroup)
	v.id(path.Key("fsGroup"), context.FSGroup)
	for i, group := range context.SupplementalGroups {
		v.id(path.Key("supplementalGroups").Index(i), &group)
	}
	if policy := context.FSGroupChangePolicy; policy != nil {
		oneOf(v, path.Key("fsGroupChangePolicy"), *policy, corev1.FSGroupChangeAlways, corev1.FSGroupChangeOnRootMismatch)
	}
	v.seccomp(context.SeccompProfile, path.Key("seccompProfile"))
	names := map[string]*report.Path{}
	for i, sysctl := range context.Sysctls {
		at := path.Key("sysctls").Index(i)
		v.uniqueName(at, sysctl.Name, sysctlName, names)
		v.namespacedSysctl(at.Key("name"), sysctl.Name)
	}
}

func (v *validator) namespacedSysctl(path *report.Path, name string) {
	setting, inKernel := strings.CutPrefix(name, "kernel.")
	switch {
	case strings.HasPrefix(name, "net."):
		if v.spec.HostNetwork {
			v.Errorf(path, "with hostNetwork, %s would change the host; set it there", name)
		}
	case strings.HasPrefix(name, "fs.mqueue."), inKernel && slices.Contains(strings.Fields(ipcSysctls), setting):
		if v.spec.HostIPC {
			v.Errorf(path, "with hostIPC, %s would change the host; set it there", name)
		}
	default:
		v.Errorf(path, "%s is not a setting of the pod's network or IPC namespace; set it on the host", name)
	}
}

func (v *validator) containerSecurity(context *corev1.SecurityContext, path *report.Path) {
	if context == nil {
		return
	}
	v.id(path.Key("runAsUser"), context.RunAsUser)
	v.id(path.Key("runAsGroup"), context.RunAsGroup)
	v.seccomp(context.SeccompProfile, path.Key("seccompProfile"))
	if context.Capabilities != nil {
		v.capabilities(context.Capabilities.Add, path.Key("capabilities", "add"))
		v.capabilities(context.Capabilities.Drop, path.Key("capabilities", "drop"))
	}
	if !isTrue(context.Privileged) {
		return
	}
	if !v.permits.Privileged {
		v.Errorf(path.Key("privileged"), "privileged containers are not allowed without -allow_privileged")
	}
	if allowed := context.AllowPrivilegeEscalation; allowed != nil && !*allowed {
		v.Errorf(path.Key("allowPrivilegeEscalation"), "cannot be false in a privileged container")
	}
}

func (v *validator) id(path *report.Path, id *int64) {
	if id != nil {
		v.between(path, *id, 0, math.MaxInt32)
	}
}

func (v *validator) capabilities(names []corev1.Capability, list *report.Path) {
	known := strings.Fields("ALL " + capabilityNames)
	for i := 0; i < len(names) && !v.Stopped(); i++ {
		if name := string(names[i]); !slices.Contains(known, name) {
			v.Errorf(list.Index(i), "%s is not a Linux capability%s", report.Quote(name), suggest(name, known))
		}
	}
}

func (v *validator) seccomp(profile *corev1.SeccompProfile, path *report.Path) {
	if profile == nil {
		return
	}
	oneOf(v, path.Key("type"), profile.Type, corev1.SeccompProfileTypeRuntimeDefault, corev1.SeccompProfileTypeUnconfined, corev1.SeccompProfileTypeLocalhost)
	file, at := profile.LocalhostProfile, path.Key("localhostProfile")
	switch isLocal := profile.Type == corev1.SeccompProfileTypeLocalhost; {
	case isLocal && (file == nil || *file == ""):
		v.Errorf(at, "is required with type: Localhost")
	case isLocal:
		v.relative(at, *file)
	case file != nil && !v.Failed(path.Key("type")):
		v.Errorf(at, "needs type: Localhost")
	}
}
