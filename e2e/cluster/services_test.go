//go:build e2e

package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"syscall"

	corev1 "k8s.io/api/core/v1"
)

func (r *rig) fromTheHosts() {
	t := r.awaitTiers()
	back, err := read[struct{ PeerPorts []int32 }](r.api, servicesPath+"/back?apiVersion=v1")
	r.must(err)
	peerPort := back.PeerPorts[0]
	for _, m := range r.machines {
		var service corev1.Service
		r.must(json.Unmarshal([]byte(m.agent.Get("/api/v1/namespaces/default/services/back")), &service))
		for way, ask := range map[string]question{
			"the cluster IP":               fromHost(m, service.Spec.ClusterIP, 80),
			"the node port on loopback":    fromHost(m, "127.0.0.1", frontPort),
			"the node port at its address": fromHost(m, m.address, frontPort),
		} {
			r.eventually(m.name+" reaches each back pod by "+way, func() error { return answeredBy(ask, t.back) })
		}

		local := slices.DeleteFunc(slices.Clone(t.back), func(p pod) bool { return p.host() != m.name })
		for _, ask := range []question{fromOutside(m, int(peerPort)), fromHost(m, "127.0.0.1", peerPort)} {
			r.eventually("the peer port of "+m.name+" leads to its own pods alone", func() error {
				if len(local) > 0 {
					return onlyAnsweredBy(ask, local)
				}
				if answer, err := ask(); !errors.Is(err, syscall.ECONNREFUSED) {
					return fmt.Errorf("it has none, and answers %q, %w", answer, err)
				}
				return nil
			})
		}
	}
}

// onlyAnsweredBy asks so often that any other pod would have had its turn.
func onlyAnsweredBy(ask question, pods []pod) error {
	for range 20 {
		if err := answeredBy(ask, pods); err != nil {
			return err
		}
	}
	return nil
}
