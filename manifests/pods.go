package manifests

import (
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"podagent/manifests/internal/defaults"
	"podagent/manifests/internal/early"
	"podagent/manifests/internal/report"
	"podagent/manifests/internal/validate"
)

// addEarly adds a pod of 2014, which need not have named itself.
func (p *parser) addEarly(scope *report.Scope, pod *corev1.Pod) {
	if pod.Name == "" {
		pod.Name = p.nextName()
	}
	p.add(scope, pod)
}

func (p *parser) nextName() string {
	if p.options.FileName == "" {
		return strconv.Itoa(len(p.pods) + 1)
	}
	// The first keeps its name when a second is added to the file.
	name := early.NameFromFile(p.options.FileName)
	if p.unnamed++; p.unnamed > 1 {
		name += "-" + strconv.Itoa(p.unnamed)
	}
	return name
}

func (p *parser) add(scope *report.Scope, pod *corev1.Pod) {
	line := scope.Root().Line
	if limit := p.options.MaxPods; limit > 0 && len(p.pods) == limit {
		p.log.Stop(report.Entry{Line: line, Message: fmt.Sprintf("the input declares more than %d pods, the limit set by -max_pods", limit)})
	}
	if scope.Stopped() {
		return
	}
	defaults.Apply(pod)
	validate.Pod(pod, scope, p.options.AllowPrivileged)
	if !scope.Failed(report.At("metadata", "namespace")) {
		claim(scope, report.At("metadata", "name"), "pod", pod.Namespace+"/"+pod.Name, p.nameLines)
	}
	if pod.UID != "" {
		claim(scope, report.At("metadata", "uid"), "UID", string(pod.UID), p.uidLines)
	}
	p.pods = append(p.pods, Pod{Object: pod, Line: line})
}

// claim reports an identity that an earlier pod of the input has.
func claim(scope *report.Scope, path *report.Path, what, identity string, lines map[string]int) {
	if first, taken := lines[identity]; taken {
		scope.Errorf(path, "%s %s is already declared on line %d", what, identity, first)
		return
	}
	lines[identity] = scope.Root().Line
}
