package measure

import (
	"context"
	"errors"
	"time"

	"podagent/bench/internal/proc"
	"podagent/bench/internal/program"
	"podagent/bench/internal/results"
)

const idleAfter = 5 * time.Second

const (
	noServer = "it leaves no process of its own"
	noDaemon = "its runtime has no daemon"
)

// meter reads the CPU use of some processes since it was started.
type meter struct {
	pids  []int
	since time.Time
	used  time.Duration
	err   error
}

func startMeter(pids ...int) meter {
	used, err := proc.CPUTime(pids...)
	return meter{pids, time.Now(), used, err}
}

func (m meter) cpuTime() (time.Duration, error) {
	used, err := proc.CPUTime(m.pids...)
	return used - m.used, errors.Join(m.err, err)
}

func (m meter) millicores() (float64, error) {
	used, err := m.cpuTime()
	return 1000 * used.Seconds() / time.Since(m.since).Seconds(), err
}

func (t *turn) watchIdle(ctx context.Context) {
	program.Progress("idle: %s", t.Name.Title())
	if t.Server == nil {
		t.unable(noServer, results.IdlePrivate, results.PeakMemory, results.IdleCPU, results.IdleMemory, results.DaemonAloneCPU)
	}
	if t.RuntimePID == 0 {
		t.unable(noDaemon, results.DaemonCPU, results.DaemonMemory)
	}
	t.step(ctx, patience(t.Pods)+2*t.Idle, func(ctx context.Context) error {
		if err := program.Pause(ctx, min(idleAfter, t.Idle)); err != nil {
			return err
		}
		return t.undisturbed(t.Pods, func(c census) error {
			if err := errors.Join(t.watchCPU(ctx, c), t.weigh(c)); err != nil || t.Server == nil {
				return err
			}
			return t.watchDaemonAlone(ctx, c)
		})
	}, results.IdlePrivate, results.PeakMemory, results.IdleCPU, results.IdleMemory, results.DaemonCPU, results.DaemonAloneCPU, results.DaemonMemory,
		results.MonitorCPU, results.MonitorMemory, results.SandboxMemory)
}

// shortWatch is enough where no server runs, and so no slow timer has to be waited for.
func (t *turn) shortWatch() time.Duration { return max(t.Idle/3, time.Second) }

// watchCPU also reads the server's memory each second.
func (t *turn) watchCPU(ctx context.Context, c census) error {
	meters := map[results.Metric]meter{results.DaemonCPU: startMeter(c.daemons...), results.MonitorCPU: startMeter(c.monitors...)}
	length := t.shortWatch()
	if t.Server != nil {
		meters[results.IdleCPU], length = startMeter(t.footprint()...), t.Idle
	}
	if dns := t.dnsServers(); len(dns) > 0 {
		meters[results.DNSCPU] = startMeter(dns...)
	}
	for range length / time.Second {
		if err := program.Pause(ctx, time.Second); err != nil {
			return err
		}
		if t.Server != nil {
			if err := t.recordMemory(results.IdleMemory, results.IdlePrivate); err != nil {
				return err
			}
		}
	}
	for metric, m := range meters {
		if err := t.recordReading(metric)(m.millicores()); err != nil {
			return err
		}
	}
	return nil
}

// recordReading takes the results of a call that can fail.
func (t *turn) recordReading(metric results.Metric) func(float64, error) error {
	return func(value float64, err error) error {
		if err == nil {
			t.record(metric, value)
		}
		return err
	}
}

// recordMemory reads the footprint's resident size, and the part of it that the kernel cannot drop and read again.
func (t *turn) recordMemory(resident, private results.Metric) error {
	pids := t.footprint()
	return errors.Join(t.recordReading(resident)(proc.ResidentMiB(pids...)), t.recordReading(private)(proc.PrivateMiB(pids...)))
}

func (t *turn) weigh(c census) error {
	err := errors.Join(
		t.recordReading(results.DaemonMemory)(proc.ProportionalMiB(c.daemons...)),
		t.recordReading(results.MonitorMemory)(proc.ProportionalMiB(c.monitors...)),
	)
	if t.Server != nil {
		err = errors.Join(err, t.recordReading(results.PeakMemory)(proc.PeakMiB(t.footprint()...)))
	}
	if dns := t.dnsServers(); len(dns) > 0 {
		err = errors.Join(err, t.recordReading(results.DNSPrivate)(proc.PrivateMiB(dns...)), t.recordReading(results.DNSProgram)(proc.FileMiB(dns...)))
	}
	if len(c.sandboxes) == 0 {
		t.unable("it has no sandboxes", results.SandboxMemory)
	}
	for _, pid := range c.sandboxes {
		err = errors.Join(err, t.recordReading(results.SandboxMemory)(proc.PrivateMiB(pid)))
	}
	return err
}

// watchDaemonAlone shows what the runtime costs with the same pods and nobody calling it.
func (t *turn) watchDaemonAlone(ctx context.Context, c census) error {
	if err := t.Server.Freeze(); err != nil {
		return err
	}
	m := startMeter(c.daemons...)
	return errors.Join(program.Pause(ctx, t.shortWatch()), t.recordReading(results.DaemonAloneCPU)(m.millicores()), t.Server.Thaw())
}
