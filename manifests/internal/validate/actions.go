package validate

import (
	"math"
	"net/netip"
	"net/url"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podagent/manifests/internal/report"
)

// actions checks a container's probes and hooks.
func (v *validator) actions(c *corev1.Container, path *report.Path, ports portNames) {
	v.probe(c.LivenessProbe, path.Key("livenessProbe"), ports)
	v.probe(c.ReadinessProbe, path.Key("readinessProbe"), ports)
	v.probe(c.StartupProbe, path.Key("startupProbe"), ports)
	if c.LivenessProbe != nil && c.LivenessProbe.SuccessThreshold != 1 {
		v.Errorf(path.Key("livenessProbe", "successThreshold"), "must be 1 for a livenessProbe")
	}
	if c.Lifecycle != nil {
		v.hook(c.Lifecycle.PostStart, path.Key("lifecycle", "postStart"), ports)
		v.hook(c.Lifecycle.PreStop, path.Key("lifecycle", "preStop"), ports)
	}
}

func (v *validator) probe(probe *corev1.Probe, path *report.Path, ports portNames) {
	if probe == nil {
		return
	}
	v.between(path.Key("initialDelaySeconds"), int64(probe.InitialDelaySeconds), 0, math.MaxInt32)
	v.between(path.Key("timeoutSeconds"), int64(probe.TimeoutSeconds), 1, math.MaxInt32)
	v.between(path.Key("periodSeconds"), int64(probe.PeriodSeconds), 1, math.MaxInt32)
	v.between(path.Key("successThreshold"), int64(probe.SuccessThreshold), 1, math.MaxInt32)
	v.between(path.Key("failureThreshold"), int64(probe.FailureThreshold), 1, math.MaxInt32)
	if grace := probe.TerminationGracePeriodSeconds; grace != nil {
		v.between(path.Key("terminationGracePeriodSeconds"), *grace, 1, math.MaxInt32)
	}
	v.exec(probe.Exec, path.Key("exec"))
	v.httpGet(probe.HTTPGet, path.Key("httpGet"), ports)
	if socket := probe.TCPSocket; socket != nil {
		v.targetPort(path.Key("tcpSocket", "port"), socket.Port, ports)
		v.host(path.Key("tcpSocket", "host"), socket.Host)
	}
	v.oneAction(reflect.ValueOf(probe.ProbeHandler), path, "exec, httpGet and tcpSocket")
}

func (v *validator) hook(hook *corev1.LifecycleHandler, path *report.Path, ports portNames) {
	if hook == nil {
		return
	}
	v.exec(hook.Exec, path.Key("exec"))
	v.httpGet(hook.HTTPGet, path.Key("httpGet"), ports)
	v.oneAction(reflect.ValueOf(*hook), path, "exec and httpGet")
}

func (v *validator) oneAction(handler reflect.Value, path *report.Path, choices string) {
	count := 0
	for range setFields(handler) {
		count++
	}
	if count != 1 {
		v.Errorf(path, "must have exactly one of %s", choices)
	}
}

func (v *validator) exec(action *corev1.ExecAction, path *report.Path) {
	if action != nil && len(action.Command) == 0 {
		v.Errorf(path.Key("command"), "is required")
	}
}

// httpGet quotes neither the path nor a header's value: both may hold a token.
func (v *validator) httpGet(action *corev1.HTTPGetAction, path *report.Path, ports portNames) {
	if action == nil {
		return
	}
	v.targetPort(path.Key("port"), action.Port, ports)
	v.host(path.Key("host"), action.Host)
	oneOf(v, path.Key("scheme"), action.Scheme, corev1.URISchemeHTTP, corev1.URISchemeHTTPS)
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

func (v *validator) host(path *report.Path, host string) {
	if _, err := netip.ParseAddr(host); host == "" || err == nil {
		return
	}
	if !isSubdomain(strings.ReplaceAll(strings.TrimSuffix(host, "."), "_", "-")) {
		v.Errorf(path, "must be a host name or an IP address, not %s", report.Quote(host))
	}
}
