package measure

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"

	"podagent/bench/internal/contender"
	"podagent/bench/internal/program"
	"podagent/bench/internal/traffic"
)

const (
	probedPod = "probed"
	// requestEvery is the precision of the time.
	requestEvery = time.Millisecond
)

// timeReadiness runs from the first probe that a new pod passes to the first answer through its Service.
// The benchmark answers the probe itself, so that moment rests on nothing that the agent reports.
func (t *turn) timeReadiness(ctx context.Context, agent *contender.Agent, service netip.AddrPort) (length time.Duration, err error) {
	p := t.version(probedPod, "sleep")
	p.ProbePort = probePort
	defer func() { err = errors.Join(err, agent.Delete(ctx, p.Pod)) }()
	place, err := t.placeAfter(func() error {
		_, err := t.untilUp(ctx, []pod{p}, func() (time.Time, error) { return time.Now(), agent.Submit(ctx, p.Pod) })
		return err
	})
	if err != nil {
		return 0, err
	}
	served, err := place.Serve(service.Port())
	if err != nil {
		return 0, err
	}
	defer served.Close()
	probed, err := place.Listen(probePort)
	if err != nil {
		return 0, err
	}
	defer probed.Close()
	pass := answerProbes(probed)
	if err := settle(ctx); err != nil {
		return 0, err
	}
	if traffic.Request(service) == nil {
		return 0, errors.New("the Service leads to a pod that is not ready")
	}
	select {
	case passed := <-pass():
		err := program.Poll(ctx, requestEvery, func() error { return traffic.Request(service) })
		return time.Since(passed), err
	case <-ctx.Done():
		return 0, fmt.Errorf("no probe came: %w", context.Cause(ctx))
	}
}

// answerProbes fails them until pass is called, whose channel then gets the time of the first to pass.
func answerProbes(listener net.Listener) (pass func() <-chan time.Time) {
	var passing atomic.Bool
	first := make(chan time.Time, 1)
	server := &http.Server{ReadHeaderTimeout: time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !passing.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		select {
		case first <- time.Now():
		default:
		}
	})}
	go func() { _ = server.Serve(listener) }()
	return func() <-chan time.Time {
		passing.Store(true)
		return first
	}
}
