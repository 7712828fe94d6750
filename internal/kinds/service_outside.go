package kinds

import (
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"podagent/internal/kinds/validate"
	"podagent/internal/parse/report"
)

// SourceRanges returns the only clients that a valid Service's published ports admit, of
// either family and masked. It is nil if they admit all. The field overrules the annotation.
func SourceRanges(service *corev1.Service) (ranges []netip.Prefix) {
	listed := service.Spec.LoadBalancerSourceRanges
	if len(listed) == 0 {
		listed = annotatedRanges(service)
	}
	for _, text := range listed {
		if prefix, err := netip.ParsePrefix(strings.TrimSpace(text)); err == nil {
			ranges = append(ranges, prefix.Masked())
		}
	}
	return ranges
}

func annotatedRanges(service *corev1.Service) []string {
	if text := strings.TrimSpace(service.Annotations[corev1.AnnotationLoadBalancerSourceRangesKey]); text != "" {
		return strings.Split(text, ",")
	}
	return nil
}

var (
	rangesField      = report.At("spec", "loadBalancerSourceRanges")
	rangesAnnotation = report.At("metadata", "annotations", corev1.AnnotationLoadBalancerSourceRangesKey)
)

// checkOutside covers the fields by which a Service leads out of the pod network, or is reached from outside it.
func checkOutside(service *corev1.Service, v *validate.Validator) {
	if v.ForRegistry() {
		refuseOutside(service, v)
		return
	}
	checkExternalName(v)
	checkExternalIPs(v)
	checkSourceRanges(service, v)
}

func refuseOutside(service *corev1.Service, v *validate.Validator) {
	const openToAll = "a Service of the registry would be open to every client; restrict it in the hosts' firewalls"
	spec, path := &service.Spec, report.At("spec")
	if spec.ExternalName != "" {
		v.Refuse(path.Key("externalName"), noAliases)
	}
	if len(spec.ExternalIPs) > 0 {
		v.Refuse(path.Key("externalIPs"), "a Service of the registry has no address of its own; use type LoadBalancer")
	}
	if len(spec.LoadBalancerSourceRanges) > 0 {
		v.Refuse(rangesField, openToAll)
	}
	if annotatedRanges(service) != nil {
		v.Refuse(rangesAnnotation, openToAll)
	}
	if spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal {
		v.Ignore(path.Key("externalTrafficPolicy"), "a Service of the registry leads to the pods of every machine")
	}
}

func checkExternalName(v *validate.Validator) {
	spec, path := v.Service, report.At("spec", "externalName")
	switch {
	case spec.Type != corev1.ServiceTypeExternalName:
		if spec.ExternalName != "" {
			v.Warnf(path, "has no effect without type: ExternalName")
		}
		return
	case spec.ExternalName == "":
		v.Errorf(path, "is required with type: ExternalName")
	case !isHostName(spec.ExternalName):
		v.Errorf(path, "must be a host name in lower case, such as db.example.com, not %s", report.Quote(spec.ExternalName))
	}
	if _, err := netip.ParseAddr(spec.ExternalName); err == nil && !v.Failed(path) {
		v.Warnf(path, "is looked up as a name, so an address does not work; list it in an EndpointSlice, for a Service with no selector")
	}
	if len(spec.Selector) > 0 {
		v.Warnf(report.At("spec", "selector"), "has no effect with type: ExternalName")
	}
}

func isHostName(name string) bool {
	name = strings.TrimSuffix(name, ".")
	for label := range strings.SplitSeq(name, ".") {
		if len(validation.IsDNS1123Label(label)) > 0 {
			return false
		}
	}
	return len(name) <= validation.DNS1123SubdomainMaxLength
}

func checkExternalIPs(v *validate.Validator) {
	spec, list := v.Service, report.At("spec", "externalIPs")
	seen := map[netip.Addr]bool{}
	for i, text := range spec.ExternalIPs {
		switch address, err := netip.ParseAddr(text); {
		case err != nil || address.Zone() != "" || address.Is4In6():
			v.Errorf(list.Index(i), "must be an IP address, not %s", report.Quote(text))
		case !address.IsGlobalUnicast():
			v.Errorf(list.Index(i), "%s is a loopback, link-local, multicast or unspecified address", address)
		case seen[address]:
			v.Errorf(list.Index(i), "%s is listed twice", address)
		default:
			seen[address] = true
		}
	}
	if len(spec.ExternalIPs) > 0 && !hasClusterIP(spec) {
		v.Warnf(list, "has no effect on a Service that has no cluster IP")
	}
}

func checkSourceRanges(service *corev1.Service, v *validate.Validator) {
	spec, annotated := &service.Spec, annotatedRanges(service)
	for i, text := range spec.LoadBalancerSourceRanges {
		v.CIDR(rangesField.Index(i), strings.TrimSpace(text))
	}
	for _, text := range annotated {
		v.CIDR(rangesAnnotation, strings.TrimSpace(text))
	}
	inForce := rangesField
	switch {
	case len(spec.LoadBalancerSourceRanges) > 0 && annotated != nil:
		v.Warnf(rangesAnnotation, "has no effect beside spec.loadBalancerSourceRanges")
	case annotated != nil:
		inForce = rangesAnnotation
	case len(spec.LoadBalancerSourceRanges) == 0:
		return
	}
	if !validate.PublishesPorts(spec) && (len(spec.ExternalIPs) == 0 || !hasClusterIP(spec)) {
		v.Warnf(inForce, "has no effect, as the Service publishes no port; a NetworkPolicy keeps pods out")
	}
}

func hasClusterIP(spec *corev1.ServiceSpec) bool {
	return spec.Type != corev1.ServiceTypeExternalName && spec.ClusterIP != corev1.ClusterIPNone
}
