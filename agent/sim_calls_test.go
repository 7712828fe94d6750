package agent_test

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/agent/container/fake"
	"podagent/agent/internal/network/fakenet"
	"podagent/internal/podnet"
)

// simTimeout is the deadline that a runtime puts on its own calls.
const simTimeout = 10 * time.Second

var errSimFault = fmt.Errorf("simulated fault: %w", container.ErrUnavailable)

// What the machine always refuses.
const (
	// simRefused is a sysctl's value or a working directory, and stands for all that no check can foresee.
	simRefused     = "refused"
	simNoSysctl    = "net.ipv4.ip_unprivileged_prot_start"
	simMaxVariable = 128 << 10
)

var (
	errSimRefusal = errors.New("simulated refusal")
	errSimNetwork = errors.New("simulated fault of the network")
)

// weather says how the runtime treats calls.
type weather struct {
	down bool
	// faultRate is the share of calls that go wrong.
	faultRate float64
	// callsToLive counts down the changing calls to the one in which the agent dies; zero is never.
	callsToLive int
	// calls numbers the calls of each kind, so that a call's fate depends little on the order of others.
	calls map[string]uint64
}

// fate is what becomes of one call.
type fate struct {
	// applied says whether the call takes effect, which it does after delay.
	applied bool
	delay   time.Duration
	// failed says that the caller gets an error, after wait.
	failed bool
	wait   time.Duration
	// fatal kills the agent just before the reply.
	fatal bool
}

// simProcess is one life of the agent, and its connection to the runtime.
type simProcess struct {
	*fakenet.Runtime
	sim  *simRig
	died chan struct{}
}

func (p *simProcess) dead() bool {
	select {
	case <-p.died:
		return true
	default:
		return false
	}
}

// diceFor needs s.mu.
func (s *simRig) diceFor(call string) *rand.Rand {
	s.weather.calls[call]++
	key := fnv.New64a()
	fmt.Fprint(key, call, s.weather.calls[call])
	return rand.New(rand.NewPCG(s.seed, key.Sum64()))
}

func (p *simProcess) fateOf(call string, changes bool) fate {
	s := p.sim
	s.mu.Lock()
	defer s.mu.Unlock()
	w := &s.weather
	if p.dead() || w.down {
		return fate{failed: true}
	}
	random := s.diceFor(call)
	fault := func(kind string, f fate) fate {
		s.counts.add("fault: call " + kind)
		s.log("  %s %s", call, kind)
		return f
	}
	if changes && w.callsToLive > 0 {
		if w.callsToLive--; w.callsToLive == 0 {
			return fault("cut off by a crash of the agent", fate{fatal: true, applied: random.IntN(4) > 0, delay: time.Duration(random.IntN(2)) * upTo(random, 2*time.Second)})
		}
	}
	if random.Float64() >= w.faultRate {
		return fate{applied: true, delay: time.Duration(random.IntN(2)) * upTo(random, 50*time.Millisecond)}
	}
	switch kind := random.IntN(5); {
	case kind == 0:
		return fault("hangs", fate{failed: true, wait: simTimeout})
	case kind == 1:
		return fault("is slow", fate{applied: true, delay: upTo(random, simTimeout/2), wait: upTo(random, simTimeout/2)})
	case kind == 2 && changes:
		return fault("loses its reply", fate{applied: true, failed: true, wait: upTo(random, time.Second)})
	case kind == 3 && changes:
		return fault("fails and is applied late", fate{applied: true, failed: true, delay: upTo(random, simTimeout)})
	}
	return fault("fails", fate{failed: true})
}

// simCall puts a call through its fate. As with a real engine, one that has
// arrived is carried out even if its caller is gone.
func simCall[T any](ctx context.Context, p *simProcess, call string, changes bool, effect func(context.Context) (T, error)) (T, error) {
	var none, value T
	if ctx.Err() != nil {
		return none, ctx.Err()
	}
	f, done := p.fateOf(call, changes), make(chan error, 1)
	if f.applied {
		p.sim.background.Go(func() {
			time.Sleep(f.delay)
			var err error
			value, err = effect(context.Background())
			if f.fatal && f.delay == 0 {
				p.die()
			}
			time.Sleep(f.wait)
			done <- err
		})
	}
	if f.fatal && (!f.applied || f.delay > 0) {
		p.die()
	}
	var failure <-chan time.Time
	reply := done
	if f.failed || !f.applied {
		failure, reply = time.After(f.wait), nil
	}
	select {
	case err := <-reply:
		if !p.dead() {
			return value, err
		}
	case <-failure:
		if !p.dead() {
			return none, errSimFault
		}
	case <-ctx.Done():
	}
	<-ctx.Done()
	return none, ctx.Err()
}

func (p *simProcess) die() {
	p.sim.locked(func() {
		if !p.dead() && p.sim.model.mayDie() {
			p.sim.kill()
		}
	})
}

func (p *simProcess) change(ctx context.Context, method string, id container.ID, effect func(context.Context, container.ID) error) error {
	_, err := simCall(ctx, p, method+" "+p.nameOf(id), true, func(ctx context.Context) (struct{}, error) { return struct{}{}, effect(ctx, id) })
	return err
}

func (p *simProcess) nameOf(id container.ID) string {
	if i, found := p.Instance(id); found {
		return i.Pod.Name + "/" + i.Name
	}
	return "of something gone"
}

func (p *simProcess) Version(ctx context.Context) (container.Version, error) {
	return simCall(ctx, p, "Version", false, p.Runtime.Version)
}

func (p *simProcess) Events(ctx context.Context) (container.EventStream, error) {
	return simCall(ctx, p, "Events", false, func(context.Context) (container.EventStream, error) { return p.Runtime.Events(ctx) })
}

func (p *simProcess) ListPods(ctx context.Context, uid types.UID) ([]container.Pod, error) {
	return simCall(ctx, p, "ListPods", false, func(ctx context.Context) ([]container.Pod, error) { return p.Runtime.ListPods(ctx, uid) })
}

func (p *simProcess) ListAllContainers(ctx context.Context) ([]container.Neighbour, error) {
	return simCall(ctx, p, "ListAllContainers", false, p.Runtime.ListAllContainers)
}

func (p *simProcess) SandboxStatus(ctx context.Context, id container.ID) (container.SandboxStatus, error) {
	return simCall(ctx, p, "SandboxStatus", false, func(ctx context.Context) (container.SandboxStatus, error) { return p.Runtime.SandboxStatus(ctx, id) })
}

func (p *simProcess) ContainerStatus(ctx context.Context, id container.ID) (container.Status, error) {
	return simCall(ctx, p, "ContainerStatus", false, func(ctx context.Context) (container.Status, error) { return p.Runtime.ContainerStatus(ctx, id) })
}

func (p *simProcess) ImageStatus(ctx context.Context, ref string) (container.Image, error) {
	return simCall(ctx, p, "ImageStatus", false, func(ctx context.Context) (container.Image, error) { return p.Runtime.ImageStatus(ctx, ref) })
}

func (p *simProcess) PullImage(ctx context.Context, ref string, login *container.Login, _ func(container.PullProgress)) error {
	_, err := simCall(ctx, p, "PullImage "+ref, true, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, p.Runtime.PullImage(ctx, ref, login, nil)
	})
	return err
}

func (p *simProcess) RunPod(ctx context.Context, config container.SandboxConfig) (container.ID, error) {
	return simCall(ctx, p, "RunPod "+config.Pod.Name, true, func(ctx context.Context) (container.ID, error) {
		if slices.ContainsFunc(config.Sysctls, func(s corev1.Sysctl) bool { return s.Name == simNoSysctl || s.Value == simRefused }) {
			return "", errSimRefusal
		}
		return p.Runtime.RunPod(ctx, config)
	})
}

func (p *simProcess) CreateContainer(ctx context.Context, sandbox container.ID, config container.Config) (container.ID, error) {
	return simCall(ctx, p, "CreateContainer "+config.Pod.Name+"/"+config.Meta.Name, true, func(ctx context.Context) (container.ID, error) {
		if config.WorkingDir == "/"+simRefused {
			return "", errSimRefusal
		}
		if slices.ContainsFunc(config.Env, func(v container.EnvVar) bool { return len(v.Name+"="+v.Value) >= simMaxVariable }) {
			// An engine takes it, and the kernel refuses the exec.
			config.Command = []string{"/no-such-room-for-a-variable"}
		}
		return p.Runtime.CreateContainer(ctx, sandbox, config)
	})
}

func (p *simProcess) StartContainer(ctx context.Context, id container.ID) error {
	return p.change(ctx, "StartContainer", id, p.Runtime.StartContainer)
}

func (p *simProcess) KillContainer(ctx context.Context, id container.ID, grace time.Duration) error {
	return p.change(ctx, "KillContainer", id, func(ctx context.Context, id container.ID) error { return p.Runtime.KillContainer(ctx, id, grace) })
}

func (p *simProcess) RemoveContainer(ctx context.Context, id container.ID) error {
	return p.change(ctx, "RemoveContainer", id, p.Runtime.RemoveContainer)
}

func (p *simProcess) KillPod(ctx context.Context, id container.ID) error {
	return p.change(ctx, "KillPod", id, p.Runtime.KillPod)
}

func (p *simProcess) RemovePod(ctx context.Context, id container.ID) error {
	return p.change(ctx, "RemovePod", id, p.Runtime.RemovePod)
}

// networkCall keeps an agent that has died from the network, and fails some calls in a spell of bad ones.
func (s *simRig) networkCall(method fakenet.Method) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.process.dead():
		return errSimFault
	case method == fakenet.Rehearse && s.onEngineNetwork:
		return podnet.ErrUnsupported
	case method != fakenet.Rehearse && s.diceFor(string(method)).Float64() < s.weather.faultRate:
		s.counts.add("fault: call of the network fails")
		s.log("  %s fails", method)
		return errSimNetwork
	}
	return nil
}

// hostPorts returns those that lead to a sandbox, sorted. It does not use the machine.
func (s *simRig) hostPorts(sandbox fake.Instance) (ports []int) {
	for _, port := range sandbox.Ports {
		ports = append(ports, int(port.HostPort))
	}
	for _, route := range s.machine.Net.Routes("") {
		if route.Group == "" && route.Endpoints[0].Addr().String() == sandbox.IP {
			ports = append(ports, int(route.Port))
		}
	}
	slices.Sort(ports)
	return ports
}

// simEffects counts the calls that are still to take effect. Unlike a
// WaitGroup, it can be waited for while the agent begins more.
type simEffects struct{ pending atomic.Int64 }

func (e *simEffects) Go(effect func()) {
	e.pending.Add(1)
	go func() {
		defer e.pending.Add(-1)
		effect()
	}()
}

// Wait lets virtual time pass until none is under way.
func (e *simEffects) Wait() {
	for synctest.Wait(); e.pending.Load() > 0; synctest.Wait() {
		time.Sleep(50 * time.Millisecond)
	}
}
