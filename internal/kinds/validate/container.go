package validate

import (
	// A digest in an image reference is valid only if its hash is linked in.
	_ "crypto/sha256"
	_ "crypto/sha512"
	"maps"
	"slices"
	"strings"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"podagent/internal/parse/report"
)

const (
	// leastMemory is the smallest limit that Docker accepts.
	leastMemory = 6 << 20
	// mostMemory and mostCores keep the arithmetic on them from overflowing.
	mostMemory   = 1 << 60
	mostCores    = 1 << 20
	longestImage = 1024
)

func (v *Validator) container(c *corev1.Container, path *report.Path, isInit bool) {
	v.image(path.Key("image"), c.Image)
	OneOf(v, path.Key("imagePullPolicy"), c.ImagePullPolicy, corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever)
	if c.WorkingDir != "" {
		v.absolute(path.Key("workingDir"), c.WorkingDir)
	}
	v.mountPoint(path.Key("terminationMessagePath"), c.TerminationMessagePath)
	OneOf(v, path.Key("terminationMessagePolicy"), c.TerminationMessagePolicy, corev1.TerminationMessageReadFile, corev1.TerminationMessageFallbackToLogsOnError)
	v.env(c, path)
	v.resources(c.Resources, path.Key("resources"))
	v.mounts(c, path.Key("volumeMounts"))
	v.containerSecurity(c.SecurityContext, path.Key("securityContext"))
	if policy, at := c.RestartPolicy, path.Key("restartPolicy"); policy != nil {
		OneOf(v, at, *policy, corev1.ContainerRestartPolicyAlways, corev1.ContainerRestartPolicyOnFailure, corev1.ContainerRestartPolicyNever)
		if !isInit || *policy != corev1.ContainerRestartPolicyAlways {
			v.Postpone(at, "only an init container has a policy of its own, Always, which makes it a sidecar; use spec.restartPolicy")
		}
	}
	runsOnce := isInit && c.RestartPolicy == nil
	if runsOnce {
		v.noActions(c, path)
	}
	v.actions(c, path, v.ports(c.Ports, path.Key("ports"), runsOnce))
}

func (v *Validator) image(path *report.Path, image string) {
	v.required(path, image)
	if len(image) <= longestImage {
		if _, err := reference.ParseNormalizedNamed(image); err == nil {
			return
		}
	}
	v.Errorf(path, "%s is not an image reference: write [registry/]name[:tag][@digest], with the name in lower case", report.Quote(image))
}

func (v *Validator) resources(resources corev1.ResourceRequirements, path *report.Path) {
	known := []string{string(corev1.ResourceCPU), string(corev1.ResourceMemory)}
	for _, name := range slices.Sorted(maps.Keys(resources.Limits)) {
		limit, at := resources.Limits[name], path.Key("limits", string(name))
		if !slices.Contains(known, string(name)) {
			// Charts write "nvidia.com/gpu: 0" for none.
			if !limit.IsZero() {
				v.Postpone(at, "only cpu and memory can be limited"+report.Suggest(string(name), known))
			}
			continue
		}
		v.Amount(at, name, limit)
		if name == corev1.ResourceMemory && limit.Sign() > 0 && limit.CmpInt64(leastMemory) < 0 {
			advice := ""
			if number, found := strings.CutSuffix(limit.String(), "m"); found {
				advice = `; "m" means thousandths, so write ` + number + "Mi"
			}
			v.Errorf(at, "must be at least 6Mi (%d bytes), not %s%s", leastMemory, limit.String(), advice)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(resources.Requests)) {
		request, at := resources.Requests[name], path.Key("requests", string(name))
		limit, limited := resources.Limits[name]
		switch limitFailed := v.Failed(path.Key("limits", string(name))); {
		case limitFailed && (request.Equal(limit) || !slices.Contains(known, string(name))):
			// The request is most likely the default, copied from the limit.
		case request.IsZero():
		case !slices.Contains(known, string(name)):
			v.Ignore(at, "only cpu and memory can be requested"+report.Suggest(string(name), known))
		case limited && !limitFailed && request.Cmp(limit) > 0:
			v.Errorf(at, "%s is more than the limit of %s", request.String(), limit.String())
		default:
			v.Amount(at, name, request)
		}
	}
}

func (v *Validator) Amount(path *report.Path, name corev1.ResourceName, amount resource.Quantity) {
	switch {
	case amount.Sign() < 0:
		v.Errorf(path, "must not be negative")
	case amount.CmpInt64(mostMemory) > 0, name == corev1.ResourceCPU && amount.CmpInt64(mostCores) > 0:
		v.Errorf(path, "is out of range")
	}
}
