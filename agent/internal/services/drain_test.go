package services_test

import (
	"errors"
	"testing"
	"time"

	"podagent/agent/container"
	"podagent/agent/internal/services"
)

func TestDrain(t *testing.T) {
	const (
		ip         = "10.0.0.3"
		limit      = 10 * time.Second
		firstPause = 50 * time.Millisecond
	)
	onHost := func(b *services.Backend) { b.Object.Spec.HostNetwork = true }
	fail := func(r *rig, err error) { r.path.Intercept(func(container.ID) error { return err }) }
	for name, test := range map[string]struct {
		// prepare may change the World that shows the pod leaving.
		prepare func(*rig, *services.World)
		want    time.Duration
	}{
		"no connection":     {func(*rig, *services.World) {}, firstPause},
		"another pod's":     {func(r *rig, _ *services.World) { r.path.SetConnections("10.0.0.4:8080") }, firstPause},
		"one that stays":    {func(r *rig, _ *services.World) { r.path.SetConnections(ip + ":8080") }, limit},
		"a pod that's gone": {func(_ *rig, w *services.World) { w.Pods = nil }, 0},
		"a Stale World":     {func(_ *rig, w *services.World) { w.Stale = true }, limit},
		"no gateway":        {func(_ *rig, w *services.World) { w.Services[0].Gateway = container.SandboxStatus{} }, 0},
		"rules that fail":   {func(r *rig, _ *services.World) { fail(r, errors.New("no")) }, limit},
		"no privilege":      {func(r *rig, _ *services.World) { fail(r, services.ErrUnsupported) }, 0},
		"in no Service":     {func(_ *rig, w *services.World) { w.Pods[0].Object.Labels = nil }, 0},
		"one that ends": {func(r *rig, _ *services.World) {
			r.path.SetConnections(ip + ":8080")
			time.AfterFunc(time.Second, func() { r.path.SetConnections() })
		}, 1250 * time.Millisecond},
		"slow rules": {func(r *rig, _ *services.World) {
			r.path.Intercept(func(container.ID) error { time.Sleep(time.Second); return nil })
		}, time.Second + firstPause},
		"on the host, another port": {func(r *rig, w *services.World) {
			onHost(&w.Pods[0])
			r.path.SetConnections(ip + ":9090")
		}, firstPause},
		"on the host, its port": {func(r *rig, w *services.World) {
			onHost(&w.Pods[0])
			r.path.SetConnections(ip + ":8080")
		}, limit},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				r.show(one(service("web"), pod(ip), pod("10.0.0.4")))
				world := one(service("web"), pod(ip, leaving), pod("10.0.0.4"))
				test.prepare(r, &world)
				r.world.Store(&world)
				began := time.Now()
				r.Drain(r.Context(), ip, limit)
				expect(r, "it took", time.Since(began), test.want)
			})
		})
	}
}
