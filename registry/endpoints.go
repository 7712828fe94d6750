package registry

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/netip"
	"slices"

	"podagent/internal/cluster"
	"podagent/internal/common/errclass"
)

// ListEndpoints returns those of every Service, by id.
func (r *Registry) ListEndpoints(ctx context.Context) ([]Endpoints, error) {
	v, err := r.load(ctx, under(cluster.EndpointsPrefix))
	if err != nil {
		return nil, err
	}
	return sorted(v.endpoints.rows, nil), nil
}

// GetEndpoints returns those of one Service.
func (r *Registry) GetEndpoints(ctx context.Context, id string) (Endpoints, error) {
	return fetch(ctx, r, kindService, cluster.EndpointsPrefix, id, decodeEndpoints)
}

// UpdateEndpoints replaces those of a Service that exists.
func (r *Registry) UpdateEndpoints(ctx context.Context, endpoints Endpoints) error {
	id := endpoints.ID
	value, err := json.Marshal(withoutNulls(endpoints))
	if err := cmp.Or(err, kindService.check(id), kind("the endpoints of").checkSize(id, value)); err != nil {
		return err
	}
	for _, text := range slices.Concat(append(slices.Collect(maps.Values(endpoints.Ports)), endpoints.Endpoints)...) {
		if target, err := netip.ParseAddrPort(text); err != nil || !target.Addr().Is4() || target.Addr().IsUnspecified() || target.Port() == 0 {
			return errclass.Errorf(ErrInvalid, "cannot use %.64q as an endpoint: write an IPv4 address and a port, such as 10.0.0.1:8080", text)
		}
	}
	return r.do(ctx, func(t *txn) error {
		kvs, err := t.read(one(cluster.ServicesPrefix+id), one(cluster.EndpointsPrefix+id))
		if err != nil {
			return err
		}
		service, stored := find(kvs, cluster.ServicesPrefix+id), find(kvs, cluster.EndpointsPrefix+id)
		if !service.exists() {
			return kindService.notFound(id)
		}
		t.unchanged(service)
		// Every agent wakes for a write.
		if !bytes.Equal(value, stored.value) {
			t.put(stored.key, value)
		}
		return t.commit()
	})
}

func withoutNulls(endpoints Endpoints) Endpoints {
	endpoints.Endpoints = append([]string{}, endpoints.Endpoints...)
	endpoints.Ports = maps.Clone(endpoints.Ports)
	for name, targets := range endpoints.Ports {
		endpoints.Ports[name] = append([]string{}, targets...)
	}
	return endpoints
}
