package etcd

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	corev1 "k8s.io/api/core/v1"

	"podagent/agent/source"
	"podagent/internal/cluster"
	"podagent/manifests"
)

// services makes a unit of each Service of the registry, with its endpoints.
type services struct {
	options manifests.Options
	cache   cache
}

func (s *services) units(found map[string]*mvccpb.KeyValue, own netip.Addr) []source.Unit {
	var units []source.Unit
	before := s.cache
	s.cache = cache{}
	for _, key := range slices.Sorted(maps.Keys(found)) {
		id, isService := strings.CutPrefix(key, cluster.ServicesPrefix)
		if !isService {
			continue
		}
		// With the mark in it, an origin would pass for an entry of a list.
		origin, spec, endpoints := strings.ReplaceAll(key, source.EntryMark, "%23"), found[key].Value, []byte("{}")
		if stored := found[cluster.EndpointsPrefix+id]; stored != nil {
			endpoints = stored.Value
		}
		units = append(units, s.cache.reuse(before, origin, bytes.Join([][]byte{spec, endpoints, own.AsSlice()}, []byte{0}), func() source.Unit {
			unit, err := s.unit(origin, spec, endpoints, own)
			if err != nil {
				return source.Unit{Origin: origin, Err: err}
			}
			return unit
		}))
	}
	return units
}

func (s *services) unit(origin string, spec, storedEndpoints []byte, own netip.Addr) (source.Unit, error) {
	result, peerPorts, err := s.decode(origin, spec)
	unit := source.Unit{Origin: origin, Result: result}
	if err != nil || len(result.Errors) > 0 {
		return unit, err
	}
	if len(result.Objects) != 1 || result.Objects[0].Service == nil {
		return unit, errors.New("cannot use the value: it must be one Service")
	}
	service := result.Objects[0].Service
	if err := checkPeerPorts(service, peerPorts); err != nil {
		return unit, err
	}
	var endpoints cluster.Endpoints
	if err := json.Unmarshal(storedEndpoints, &endpoints); err != nil {
		return unit, fmt.Errorf(`cannot read its endpoints: %w; write them as {"endpoints": ["10.0.0.2:80"]}`, err)
	}
	peering := make(source.Peering, len(service.Spec.Ports))
	unit.Peering = &peering
	for i, port := range service.Spec.Ports {
		peer, listed := &peering[i], endpoints.Ports[port.Name]
		if i == 0 {
			listed = endpoints.Endpoints
		}
		if len(peerPorts) > 0 {
			peer.Port = peerPorts[i]
		}
		for _, text := range listed {
			switch endpoint, err := netip.ParseAddrPort(text); {
			case err == nil && endpoint.Addr() == own && len(service.Spec.Selector) > 0:
				// The agent knows its own pods sooner, and reaches them directly.
			case err != nil || !endpoint.Addr().Is4() || endpoint.Port() == 0 || endpoint.Addr().IsLoopback() || endpoint.Addr().IsUnspecified():
				message := fmt.Sprintf("the endpoint %.64q is left out: give an IPv4 address that pods can reach, and a port", text)
				result.Warnings = append(result.Warnings, manifests.Problem{Origin: origin, Message: message})
			default:
				peer.Remote = append(peer.Remote, endpoint)
			}
		}
		slices.SortFunc(peer.Remote, netip.AddrPort.Compare)
	}
	return unit, nil
}

// decode takes a value of the registry, or a plain manifest that was written by hand.
func (s *services) decode(origin string, spec []byte) (result *manifests.Result, peerPorts []int32, err error) {
	var stored cluster.Service
	if json.Unmarshal(spec, &stored) != nil || stored.V1 == nil {
		return parse(origin, spec, s.options), nil, nil
	}
	stored.V1.Kind, stored.V1.APIVersion = string(manifests.KindService), manifests.KindService.APIVersion()
	if spec, err = json.Marshal(stored.V1); err != nil {
		return nil, nil, err
	}
	result = parse(origin, spec, s.options)
	// Whoever posted it has been warned.
	result.Warnings = nil
	return result, stored.PeerPorts, nil
}

func checkPeerPorts(service *corev1.Service, peerPorts []int32) error {
	ports := service.Spec.Ports
	switch {
	case service.Spec.ClusterIP == corev1.ClusterIPNone:
		return errors.New("cannot run a headless Service across machines: leave clusterIP out")
	case len(peerPorts) > 0 && len(peerPorts) != len(ports):
		return fmt.Errorf("cannot use %d peerPorts for %d ports: give one for each", len(peerPorts), len(ports))
	}
	for i, peer := range peerPorts {
		clashes := func(port corev1.ServicePort) bool {
			return port.Protocol == ports[i].Protocol && (port.Port == peer || port.NodePort == peer)
		}
		first := slices.Index(peerPorts, peer)
		if peer < 1 || peer > math.MaxUint16 || slices.ContainsFunc(ports, clashes) || first < i && ports[first].Protocol == ports[i].Protocol {
			return fmt.Errorf("cannot use the peer port %d: it must be from 1 to 65535, and differ from the Service's other ports", peer)
		}
	}
	return nil
}
