package rest

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"podagent/registry"
)

const kindEndpoints = "Endpoints"

var allEndpoints = readOnly(kindEndpoints, (*registry.Registry).ListEndpoints, (*registry.Registry).GetEndpoints, showEndpoints)

type endpoints struct {
	typeMeta
	registry.Endpoints
	notes
}

func showEndpoints(stored registry.Endpoints) document {
	stored.Endpoints = append([]string{}, stored.Endpoints...)
	return &endpoints{typeMeta: typeMeta{kindEndpoints, earlyVersion}, Endpoints: stored}
}

func updateEndpoints(c *call) error {
	var sent endpoints
	if err := yaml.UnmarshalStrict(c.body, &sent); err != nil {
		return invalidError{problemf(0, "", `cannot read it (%v): write {"id": %q, "endpoints": ["10.0.0.1:80"]}`, err, c.id)}
	}
	service, err := c.registry.GetService(c.ctx, c.id)
	if err != nil {
		return err
	}
	if problems := checkEndpoints(&sent, service.Object); len(problems) > 0 {
		return problems
	}
	if len(service.Object.Spec.Selector) > 0 {
		c.warnings = append(c.warnings, problemf(0, "endpoints", "will be replaced by those of the pods that the service selects: remove its selector to keep them"))
	}
	if err := c.registry.UpdateEndpoints(c.ctx, sent.Endpoints); err != nil {
		return err
	}
	return c.send(http.StatusOK, showEndpoints(sent.Endpoints))
}

func checkEndpoints(sent *endpoints, service *corev1.Service) (problems invalidError) {
	if cmp.Or(sent.Kind, kindEndpoints) != kindEndpoints || cmp.Or(sent.APIVersion, earlyVersion) != earlyVersion {
		problems = append(problems, problemf(0, "kind", "must be %s of %s, or be left out", kindEndpoints, earlyVersion))
	}
	if sent.ID != service.Name {
		problems = append(problems, problemf(0, "id", "must be %q, as in the path", service.Name))
	}
	if sent.Endpoints.Endpoints == nil {
		problems = append(problems, problemf(0, "endpoints", "is required; write [] for none"))
	}
	check := func(field string, addresses []string) {
		for i, address := range addresses {
			if parsed, err := netip.ParseAddrPort(address); err != nil || !parsed.Addr().Is4() || parsed.Port() == 0 {
				problems = append(problems, problemf(0, fmt.Sprintf("%s[%d]", field, i), "must be an IPv4 address and a port, such as 10.0.0.1:80, not %.64q", address))
			}
		}
	}
	check("endpoints", sent.Endpoints.Endpoints)
	for _, name := range slices.Sorted(maps.Keys(sent.Ports)) {
		if slices.IndexFunc(service.Spec.Ports, func(port corev1.ServicePort) bool { return port.Name == name }) < 1 {
			problems = append(problems, problemf(0, "ports", "%.64q is not among the service's ports after the first, whose addresses go in endpoints", name))
			continue
		}
		check("ports."+name, sent.Ports[name])
	}
	return problems
}
