package validate

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/manifests/internal/decode"
	"podagent/manifests/internal/defaults"
	"podagent/manifests/internal/report"
)

// The annotations that the agent reads.
const (
	RestartOnConfigChange = "podagent/restart-on-config-change"
	RollbackAfter         = "podagent/rollback-after"
	HostIP                = decode.HostIPAnnotation
)

const wouldBeOpen = "refused because the ports would be published on every address"

var ownAnnotations = []string{RestartOnConfigChange, RollbackAfter, HostIP, defaults.FirstPort}

func (v *validator) ownAnnotation(at *report.Path, key, value string) {
	switch {
	case key == RollbackAfter:
		if after, err := time.ParseDuration(value); err != nil || after <= 0 {
			v.Errorf(at, "must be a duration above zero, such as 60s or 5m, not %s", report.Quote(value))
		}
		if !v.rollsBack {
			v.Warnf(at, "has no effect here; it works on a Pod, and on a Deployment that stops first, for Recreate or a hostPort")
		}
	case key == HostIP && v.service != nil:
		v.address(at, value)
		if v.service.Type == corev1.ServiceTypeClusterIP {
			v.Warnf(at, "has no effect here; only the types NodePort and LoadBalancer publish ports")
		}
	case key == RestartOnConfigChange && v.spec != nil, key == defaults.FirstPort && v.service != nil:
		oneOf(v, at, value, "true", "false")
	default:
		v.misplacedAnnotation(at, key)
	}
}

func (v *validator) misplacedAnnotation(at *report.Path, key string) {
	owner := "pod"
	if key == HostIP || key == defaults.FirstPort {
		owner = "Service"
	}
	if key == HostIP && v.service != nil {
		v.Errorf(at, "belongs in metadata.annotations, %s", wouldBeOpen)
	}
	v.Warnf(at, "has no effect here; it belongs in a %s's metadata.annotations", owner)
}

// meantAnnotation recognises one of the agent's annotations under a wrong
// prefix, or cut short. Other projects may have a host-ip of their own.
func meantAnnotation(key string) string {
	for _, own := range ownAnnotations {
		if strings.HasPrefix(own, key+"-") {
			return own
		}
	}
	for _, own := range []string{RestartOnConfigChange, RollbackAfter} {
		if strings.HasSuffix(key, strings.TrimPrefix(own, "podagent/")) {
			return own
		}
	}
	if key == "host-ip" || strings.HasPrefix(key, "podagent") && strings.HasSuffix(key, "host-ip") {
		return HostIP
	}
	return ""
}

func (v *validator) unknownAnnotation(at *report.Path, key string) {
	advice := suggest(key, ownAnnotations)
	if meant := meantAnnotation(key); meant != "" {
		advice = "; did you mean " + report.Quote(meant) + "?"
	}
	if v.service != nil && strings.Contains(advice, HostIP) {
		v.Errorf(at, "unknown annotation, %s%s", wouldBeOpen, advice)
	}
	v.Warnf(at, "unknown annotation, ignored%s", advice)
}
