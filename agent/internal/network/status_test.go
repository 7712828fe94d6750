package network_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"podagent/agent/internal/services"
)

func TestAPortSaysWhyItHasNoEndpoints(t *testing.T) {
	inRig(t, func(r *rig) {
		named, bare := service("web"), service("web")
		named.Object.Spec.Ports[0].TargetPort, bare.Object.Spec.Selector = intstr.FromString("http"), nil
		other := func(b *services.Backend) { b.Object.Labels = map[string]string{"app": "wbe"} }
		for want, world := range map[string]services.World{
			"": one(named, pod("10.0.0.3", listens(corev1.ContainerPort{Name: "http", ContainerPort: 80}))),
			"the Service has no selector, and no Endpoints or EndpointSlice lists a ready address for it": one(bare, pod("10.0.0.3")),
			"no running pod in the namespace default has the labels app=web":                              one(named, pod("10.0.0.3", other), pod("10.0.0.4", leaving)),
			"none of the pods that the Service selects is ready":                                          one(named, pod("10.0.0.3", unready)),
			`no ready pod has a TCP port named "http"`:                                                    one(named, pod("10.0.0.3")),
		} {
			r.show(world)
			expect(r, "the port's message", r.status("web").Ports[0].Message, want)
			r.expectReason("web", "", "")
		}
	})
}
