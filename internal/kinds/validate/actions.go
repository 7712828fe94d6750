package validate

import (
	"net/netip"
	"net/url"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/parse/report"
)

// actions checks a container's probes and hooks.
func (v *Validator) actions(c *corev1.Container, path *report.Path, ports portNames) {
	v.probe(c.LivenessProbe, path.Key("livenessProbe"), ports)
	v.probe(c.ReadinessProbe, path.Key("readinessProbe"), ports)
	v.probe(c.StartupProbe, path.Key("startupProbe"), ports)
	if c.LivenessProbe != nil && c.LivenessProbe.SuccessThreshold != 1 {
		v.Errorf(path.Key("livenessProbe", "successThreshold"), "must be 1 for a livenessProbe")
	}
	if c.StartupProbe != nil && c.StartupProbe.SuccessThreshold != 1 {
		v.Errorf(path.Key("startupProbe", "successThreshold"), "must be 1 for a startupProbe")
	}
	if c.ReadinessProbe != nil && c.ReadinessProbe.TerminationGracePeriodSeconds != nil {
		v.Errorf(path.Key("readinessProbe", "terminationGracePeriodSeconds"), "cannot be set for a readinessProbe, which stops nothing")
	}
	if c.Lifecycle != nil {
		v.hook(c.Lifecycle.PostStart, path.Key("lifecycle", "postStart"), ports)
		v.hook(c.Lifecycle.PreStop, path.Key("lifecycle", "preStop"), ports)
	}
}

// noActions reports the probes and hooks of an init container that runs once.
func (v *Validator) noActions(c *corev1.Container, path *report.Path) {
	forbid := func(field string, set bool) {
		if set {
			v.Errorf(path.Key(field), "an init container can have this only as a sidecar, with restartPolicy: Always")
		}
	}
	forbid("startupProbe", c.StartupProbe != nil)
	forbid("readinessProbe", c.ReadinessProbe != nil)
	forbid("livenessProbe", c.LivenessProbe != nil)
	forbid("lifecycle", c.Lifecycle != nil)
}

func (v *Validator) probe(probe *corev1.Probe, path *report.Path, ports portNames) {
	if probe == nil {
		return
	}
	AtLeast(v, path.Key("initialDelaySeconds"), &probe.InitialDelaySeconds, 0)
	AtLeast(v, path.Key("timeoutSeconds"), &probe.TimeoutSeconds, 1)
	AtLeast(v, path.Key("periodSeconds"), &probe.PeriodSeconds, 1)
	AtLeast(v, path.Key("successThreshold"), &probe.SuccessThreshold, 1)
	AtLeast(v, path.Key("failureThreshold"), &probe.FailureThreshold, 1)
	AtLeast(v, path.Key("terminationGracePeriodSeconds"), probe.TerminationGracePeriodSeconds, 1)
	v.exec(probe.Exec, path.Key("exec"))
	v.httpGet(probe.HTTPGet, path.Key("httpGet"), ports)
	if socket := probe.TCPSocket; socket != nil {
		v.targetPort(path.Key("tcpSocket", "port"), socket.Port, ports)
		v.host(path.Key("tcpSocket", "host"), socket.Host)
	}
	if probe.GRPC != nil {
		v.PortNumber(path.Key("grpc", "port"), probe.GRPC.Port)
	}
	v.oneField(path, "exec, httpGet, tcpSocket and grpc", &probe.ProbeHandler)
}

func (v *Validator) hook(hook *corev1.LifecycleHandler, path *report.Path, ports portNames) {
	if hook == nil {
		return
	}
	v.exec(hook.Exec, path.Key("exec"))
	v.httpGet(hook.HTTPGet, path.Key("httpGet"), ports)
	if grace := *v.spec.TerminationGracePeriodSeconds; hook.Sleep != nil && grace >= 0 && (hook.Sleep.Seconds < 0 || hook.Sleep.Seconds > grace) {
		v.Errorf(path.Key("sleep", "seconds"), "must be from 0 to the pod's terminationGracePeriodSeconds, %d, not %d", grace, hook.Sleep.Seconds)
	}
	v.oneField(path, "exec, httpGet and sleep", hook)
}

func (v *Validator) exec(action *corev1.ExecAction, path *report.Path) {
	if action != nil && len(action.Command) == 0 {
		v.Errorf(path.Key("command"), "is required")
	}
}

// httpGet quotes neither the path nor a header's value: both may hold a token.
func (v *Validator) httpGet(action *corev1.HTTPGetAction, path *report.Path, ports portNames) {
	if action == nil {
		return
	}
	v.targetPort(path.Key("port"), action.Port, ports)
	v.host(path.Key("host"), action.Host)
	OneOf(v, path.Key("scheme"), action.Scheme, corev1.URISchemeHTTP, corev1.URISchemeHTTPS)
	if _, err := url.ParseRequestURI(action.Path); err != nil {
		v.Errorf(path.Key("path"), `must be a URL's path, with no control character, and "%%25" for "%%"`)
	}
	for i, header := range action.HTTPHeaders {
		at := path.Key("httpHeaders").Index(i)
		if header.Name == "" || strings.Trim(header.Name, alphanumerics+"-_") != "" {
			v.Errorf(at.Key("name"), `must be letters, digits, "-" and "_"`)
		}
		if strings.ContainsFunc(header.Value, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }) {
			v.Errorf(at.Key("value"), "must not contain a line break or another control character")
		}
	}
}

func (v *Validator) host(path *report.Path, host string) {
	if _, err := netip.ParseAddr(host); host != "" && err != nil && !isDomain(host) {
		v.Errorf(path, "must be a host name or an IP address, not %s", report.Quote(host))
	}
}
