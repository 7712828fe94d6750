package agent_test

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"podagent/agent/container"
)

// appNamespace is not the default one, so that a misspelt "namespace" changes something.
const appNamespace = "shop"

// neighbourPort is published by a container that is not the agent's.
const neighbourPort = 30999

// appKind says what runs an app's pods, and how it replaces them.
type appKind string

const (
	barePod      appKind = "bare pod"
	rolling      appKind = "rolling Deployment"
	recreating   appKind = "Recreate Deployment"
	noSurge      appKind = "Deployment with no surge"
	withHostPort appKind = "Deployment with a host port"
	statefulSet  appKind = "StatefulSet"
	daemonSet    appKind = "DaemonSet"
)

// flaw is why a version does not serve. It is also the name of the edit that brings it.
type flaw string

const (
	sound flaw = ""

	missingImage   flaw = "missing image"
	missingConfig  flaw = "missing config"
	takenPort      flaw = "taken host port"
	hugeVariable   flaw = "variable over 128 KiB"
	misspeltSysctl flaw = "misspelt sysctl"
	refusedSandbox flaw = "refused sandbox"
	refusedCreate  flaw = "refused create"
	refusedStart   flaw = "refused start"
	refusedSide    flaw = "refused start of a second container"
	refusedInit    flaw = "refused start of an init container"

	// These start, which makes them replacements on purpose.
	crashes    flaw = "program that crashes"
	neverReady flaw = "program that is never ready"
)

// foreseeable reports whether it can be found with no container made.
func (f flaw) foreseeable() bool {
	return f == missingImage || f == missingConfig || f == takenPort || f == hugeVariable
}

// appTemplate is one version of an app's pods. Each container carries its revision in a variable.
type appTemplate struct {
	// main and side are revisions; a side of 0 is no second container.
	main, side int
	// ports are the host ports, or 0.
	ports [2]int
	flaw  flaw
}

func (t appTemplate) String() string {
	return strings.TrimSpace(fmt.Sprintf("main=%d side=%d ports=%v %s", t.main, t.side, t.ports, t.flaw))
}

// appSpec is all that the user declares of an app.
type appSpec struct {
	template appTemplate
	replicas int
	// label is on the pods and in the selectors.
	label int
	// config is the ConfigMap's value, unless configFlaw says otherwise.
	config     int
	configFlaw flaw
	// nodePort is the Service's, or 0.
	nodePort    int
	serviceFlaw flaw
	removed     bool
}

// runs reports whether its pods would serve.
func (s appSpec) runs() bool { return s.template.flaw == sound && s.configFlaw == sound }

func (s appSpec) flawless() bool { return s.runs() && s.serviceFlaw == sound }

// app is a pod or a workload with its ConfigMap, and mostly a Service, all of one name.
type app struct {
	name                                string
	kind                                appKind
	hasService, probed, hasInit, posted bool
	// hasClaim says that its program writes a claim.
	hasClaim bool
	// slow says that its program ignores SIGTERM.
	slow bool
	// steady says that it never gives up its ports, so that another's edit that wants them can never run.
	steady bool
	// firstPort begins its own host ports: two for its pods, two for its Service, and those of awaitedPort.
	firstPort int

	spec appSpec
	// former is the sound template before the present one.
	former    appTemplate
	revisions int
	// holder is the sandbox of another agent that has awaitedPort, until it lets go.
	holder container.ID
	owed   appDebt
}

func newApp(random *rand.Rand, index int) *app {
	coin := func() bool { return random.IntN(2) == 0 }
	a := &app{
		name: []string{"alpha", "bravo", "cargo"}[index], firstPort: 30100 + 10*index, revisions: 1,
		kind:       pick(random, barePod, barePod, barePod, rolling, rolling, rolling, recreating, noSurge, withHostPort, statefulSet, statefulSet, daemonSet),
		hasService: random.IntN(4) > 0, probed: coin(), hasInit: random.IntN(4) == 0, posted: random.IntN(3) == 0, slow: coin(), steady: coin(),
	}
	a.spec = appSpec{template: appTemplate{main: 1, side: random.IntN(2)}, replicas: 1, label: 1, config: 1}
	if a.scales() {
		a.spec.replicas = pick(random, 1, 2, 2, 3)
	}
	if a.kind == withHostPort || (a.kind == barePod && coin()) {
		a.spec.template.ports[0] = a.firstPort
	}
	if a.hasService && coin() {
		a.spec.nodePort = a.firstPort + 2
	}
	a.hasClaim, a.former = a.kind != rolling && a.kind != noSurge && coin(), a.spec.template
	return a
}

func (a *app) awaitedPort() int { return a.firstPort + 4 }

func (a *app) scales() bool {
	return a.kind == rolling || a.kind == recreating || a.kind == noSurge || a.kind == statefulSet
}

func (a *app) String() string {
	return fmt.Sprintf("%s x%d, %v, service=%t nodePort=%d probed=%t init=%t claim=%t slow=%t posted=%t",
		a.kind, a.spec.replicas, a.spec.template, a.hasService, a.spec.nodePort, a.probed, a.hasInit, a.hasClaim, a.slow, a.posted)
}

// appPart is one of an app's objects.
type appPart string

const (
	configPart  appPart = "config"
	podsPart    appPart = "pods"
	servicePart appPart = "service"
)

var appParts = []appPart{configPart, podsPart, servicePart}

// yaml is empty for a part that the app does not have.
func (a *app) yaml(part appPart) string {
	switch spec := a.spec; {
	case spec.removed:
	case part == podsPart:
		return a.podsYAML()
	case part == configPart && spec.configFlaw == hugeVariable:
		return a.head("v1", "ConfigMap", "") + "data: {value: " + strings.Repeat("x", simMaxVariable) + "}\n"
	case part == configPart && spec.configFlaw == sound:
		return a.head("v1", "ConfigMap", "") + fmt.Sprintf("data: {value: v%d}\n", spec.config)
	case part == servicePart && a.hasService && spec.nodePort != 0:
		return a.head("v1", "Service", "") + fmt.Sprintf("spec: {type: NodePort, selector: %s, ports: [{port: 80, nodePort: %d}]}\n", a.labels(), spec.nodePort)
	case part == servicePart && a.hasService:
		return a.head("v1", "Service", "") + fmt.Sprintf("spec: {selector: %s, ports: [{port: 80}]}\n", a.labels())
	}
	return ""
}

func (a *app) head(version, kind, more string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s, namespace: %s%s}\n", version, kind, a.name, appNamespace, more)
}

func (a *app) labels() string { return fmt.Sprintf("{app: %s%d}", a.name, a.spec.label) }

// podsYAML ends in the containers, one to a line, so that it is valid without the second.
func (a *app) podsYAML() string {
	nest := func(key string, lines []string) string { return key + ":\n  " + strings.Join(lines, "\n  ") }
	if a.kind == barePod {
		return a.head("v1", "Pod", ", labels: "+a.labels()) + nest("spec", a.podSpec()) + "\n"
	}
	kind, spec := "Deployment", []string{fmt.Sprintf("replicas: %d", a.spec.replicas)}
	switch a.kind {
	case statefulSet:
		kind, spec = "StatefulSet", append(spec, "serviceName: "+a.name)
	case daemonSet:
		kind, spec = "DaemonSet", nil
	case recreating:
		spec = append(spec, "strategy: {type: Recreate}")
	case noSurge:
		spec = append(spec, "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}")
	case rolling:
		// It passes within a history.
		spec = append(spec, "progressDeadlineSeconds: 20")
	}
	template := "metadata: {labels: " + a.labels() + "}\n" + nest("spec", a.podSpec())
	spec = append(spec, "selector: {matchLabels: "+a.labels()+"}")
	spec = append(spec, strings.Split(nest("template", strings.Split(template, "\n")), "\n")...)
	return a.head("apps/v1", kind, "") + nest("spec", spec) + "\n"
}

func (a *app) podSpec() []string {
	t := a.spec.template
	lines := []string{"terminationGracePeriodSeconds: 2"}
	when := func(f flaw, text, otherwise string) string {
		if t.flaw == f {
			return text
		}
		return otherwise
	}
	const noProgram = ", command: [/no-such-program]"
	switch t.flaw {
	case misspeltSysctl:
		lines = append(lines, fmt.Sprintf(`securityContext: {sysctls: [{name: %s, value: "1"}]}`, simNoSysctl))
	case refusedSandbox:
		lines = append(lines, "securityContext: {sysctls: [{name: net.core.somaxconn, value: "+simRefused+"}]}")
	}
	if a.hasInit || t.flaw == refusedInit {
		lines = append(lines, `initContainers: [{name: init, image: "app:1", args: [exit, "0"]`+when(refusedInit, noProgram, "")+"}]")
	}

	program := when(crashes, `exit, "1"`, map[bool]string{true: "ignore-term", false: "serve"}[a.slow])
	main := fmt.Sprintf(`name: main, image: "app:%s", args: [%s], workingDir: /%s, `, when(missingImage, "none", fmt.Sprint(1+t.main%2)), program, when(refusedCreate, simRefused, "srv"))
	main += fmt.Sprintf(`env: [{name: REVISION, value: "%d"}, {name: FLAW, value: %q}, {name: CONFIG, valueFrom: {configMapKeyRef: {name: %s, key: value}}}]`,
		t.main, when(crashes, string(crashes), when(neverReady, string(neverReady), "")), when(missingConfig, "none", a.name))
	var ports []string
	for i, port := range t.ports {
		if port != 0 {
			ports = append(ports, fmt.Sprintf("{containerPort: %d, hostPort: %d}", 80+i, port))
		}
	}
	main += ", ports: [" + strings.Join(ports, ", ") + "]" + when(refusedStart, noProgram, "")
	if a.hasClaim {
		lines = append(lines, "volumes: [{name: data, persistentVolumeClaim: {claimName: "+a.name+"}}]")
		main += ", volumeMounts: [{name: data, mountPath: /data}]"
	}
	if a.probed || t.flaw == neverReady {
		main += ", readinessProbe: {exec: {command: [ready]}, periodSeconds: 5}, livenessProbe: {exec: {command: [alive]}, periodSeconds: 10, failureThreshold: 1}"
	}
	lines = append(lines, "containers:", "- {"+main+"}")
	if t.side != 0 {
		lines = append(lines, fmt.Sprintf(`- {name: side, image: "app:1", env: [{name: REVISION, value: "%d"}]%s}`, t.side, when(refusedSide, noProgram, "")))
	}
	return lines
}
