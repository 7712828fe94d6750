package contender

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podagent/bench/internal/proc"
)

// Service leads one TCP port to the same port of the pod of that name.
type Service struct {
	Name, Pod string
	Port      uint16
}

func (s Service) manifest() corev1.Service {
	return corev1.Service{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Service"},
		ObjectMeta: metav1.ObjectMeta{Name: s.Name},
		Spec:       corev1.ServiceSpec{Selector: map[string]string{nameLabel: s.Pod}, Ports: []corev1.ServicePort{{Port: int32(s.Port)}}},
	}
}

func listOf(services []Service) any {
	var items []corev1.Service
	for _, service := range services {
		items = append(items, service.manifest())
	}
	return map[string]any{"apiVersion": "v1", "kind": "List", "items": items}
}

// holdNetwork declares a Service that has no rules or variables. Without one, the agent would remove its network and
// DNS pod in another contender's turn, and some of its own starts would pay for new ones.
func (a *Agent) holdNetwork(ctx context.Context) (started proc.Processes, length time.Duration, err error) {
	before, err := proc.List()
	if err != nil {
		return nil, 0, err
	}
	holder := Service{"holder", "none", 1}.manifest()
	holder.Spec.ClusterIP = corev1.ClusterIPNone
	began := time.Now()
	if err := a.server.API.Call(ctx, http.MethodPost, waitForPods, holder, nil); err != nil {
		return nil, 0, a.server.Explain(err)
	}
	length = time.Since(began)
	after, err := proc.List()
	return slices.DeleteFunc(after, before.Has), length, err
}

// PostServices returns their cluster IPs by name, once they have their rules.
func (a *Agent) PostServices(ctx context.Context, services ...Service) (map[string]netip.Addr, error) {
	if err := a.server.API.Call(ctx, http.MethodPost, waitForPods, listOf(services), nil); err != nil {
		return nil, err
	}
	var list struct {
		Items []struct{ Name, ClusterIP, Reason, Message string }
	}
	err := a.server.API.Call(ctx, http.MethodGet, "/services", nil, &list)
	addresses := map[string]netip.Addr{}
	for _, item := range list.Items {
		if item.Reason != "" {
			return nil, fmt.Errorf("the Service %s is %s: %s", item.Name, item.Reason, item.Message)
		}
		addresses[item.Name], _ = netip.ParseAddr(item.ClusterIP)
	}
	return addresses, err
}

// DeleteServices undoes PostServices.
func (a *Agent) DeleteServices(ctx context.Context, services ...Service) error {
	return a.server.API.Call(ctx, http.MethodDelete, waitForPods, listOf(services), nil)
}

// AddressOf returns that of a pod that has started.
func (a *Agent) AddressOf(ctx context.Context, pod string) (netip.Addr, error) {
	var reply struct{ Status corev1.PodStatus }
	if err := a.server.API.Call(ctx, http.MethodGet, "/pods/default/"+pod, nil, &reply); err != nil {
		return netip.Addr{}, err
	}
	return netip.ParseAddr(reply.Status.PodIP)
}
