package manifests

import (
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"podagent/manifests/internal/decode"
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
	p.addPod(scope, pod)
}

func (p *parser) nextName() string {
	if p.options.FileName == "" {
		return strconv.Itoa(p.pods + 1)
	}
	// The first keeps its name when a second is added to the file.
	name := early.NameFromFile(p.options.FileName)
	if p.unnamed++; p.unnamed > 1 {
		name += "-" + strconv.Itoa(p.unnamed)
	}
	return name
}

// exceeds counts more pods, unless that would pass the limit.
func (p *parser) exceeds(more int) bool {
	if limit := p.options.MaxPods; limit > 0 && more > limit-p.counted {
		return true
	}
	p.counted += max(more, 0)
	return false
}

func (p *parser) tooMany() string {
	return fmt.Sprintf("the input declares more than %d pods, the limit set by -max_pods", p.options.MaxPods)
}

func (p *parser) addPod(scope *report.Scope, pod *corev1.Pod) {
	if p.exceeds(1) {
		p.log.Stop(report.Entry{Line: scope.Root().Line, Message: p.tooMany()})
	}
	if scope.Stopped() {
		return
	}
	tokenVolumes := blankTokenVolumes(scope, &pod.Spec)
	defaults.Pod(pod)
	validate.Pod(pod, scope, p.permits())
	dropVolumes(&pod.Spec, tokenVolumes)
	p.pods++
	p.declare(scope, Object{Pod: pod})
	if pod.UID != "" {
		p.reserve(scope, report.At("metadata", "uid"), "UID "+string(pod.UID))
	}
}

func (p *parser) addService(scope *report.Scope, service *corev1.Service) {
	defaults.Service(service)
	validate.Service(service, scope)
	if service.Spec.ClusterIP != corev1.ClusterIPNone {
		service.Spec.ClusterIP = ""
	}
	service.Spec.ClusterIPs = nil
	p.declare(scope, Object{Service: service})
}

func (p *parser) addConfigMap(scope *report.Scope) {
	config := decode.Object[corev1.ConfigMap](scope)
	defaults.ConfigMap(config)
	validate.ConfigMap(config, scope)
	p.declare(scope, Object{ConfigMap: config})
}

func (p *parser) addSecret(scope *report.Scope) {
	secret := decode.Object[corev1.Secret](scope)
	for key := range secret.StringData {
		scope.Spell(report.At("data", key), report.At("stringData", key))
	}
	defaults.Secret(secret)
	validate.Secret(secret, scope)
	p.declare(scope, Object{Secret: secret})
}

func (p *parser) addClaim(scope *report.Scope) {
	claim := decode.Object[corev1.PersistentVolumeClaim](scope)
	defaults.Claim(claim)
	validate.Claim(claim, scope)
	p.declare(scope, Object{Claim: claim})
}

func (p *parser) declare(scope *report.Scope, object Object) {
	object.Line = scope.Root().Line
	if p.options.Cluster {
		object.takeClusterFields(scope.Root())
	}
	p.objects = append(p.objects, object)
	identity := object.Key().String()
	if object.Pod != nil {
		identity = "pod " + identity
	}
	if !scope.Failed(report.At("metadata", "namespace")) {
		p.reserve(scope, report.At("metadata", "name"), identity)
	}
}

// reserve reports an identity that an earlier object of the input has.
func (p *parser) reserve(scope *report.Scope, path *report.Path, identity string) {
	if first, taken := p.lines[identity]; taken {
		scope.Errorf(path, "%s is already declared on line %d", identity, first)
		return
	}
	p.lines[identity] = scope.Root().Line
}
