package workloads

import (
	"strings"
	"testing"
	"time"
)

const (
	recreates = "strategy: {type: Recreate}"
	noSurge   = "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}"
	hasty     = "progressDeadlineSeconds: 60"
	parallel  = "podManagementPolicy: Parallel"
)

// everyStrategy has what a good edit does: + for a start and - for a removal.
var everyStrategy = map[string]struct {
	app
	acts string
}{
	"rolling":               {app{kind: "Deployment", replicas: 2}, "+-+-"},
	"no surge":              {app{kind: "Deployment", replicas: 2, spec: noSurge}, "-+-+"},
	"Recreate":              {app{kind: "Deployment", replicas: 2, spec: recreates}, "--++"},
	"hostPort":              {app{kind: "Deployment", replicas: 1, hostPort: true}, "-+"},
	"shared hostPort":       {sharing("Deployment", ""), "+-"},
	"ReplicaSet":            {app{kind: "ReplicaSet", replicas: 2}, "+-+-"},
	"ReplicationController": {app{kind: "ReplicationController", replicas: 2}, "+-+-"},
	"DaemonSet":             {app{kind: "DaemonSet", replicas: 1}, "-+"},
	"surging DaemonSet":     {app{kind: "DaemonSet", replicas: 1, spec: "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}"}, "+-"},
	"StatefulSet":           {app{kind: "StatefulSet", replicas: 2}, "-+-+"},
}

func times(n int, version string) string { return strings.TrimSpace(strings.Repeat(version+" ", n)) }

func TestAGoodEditRollsOut(t *testing.T) {
	for name, test := range everyStrategy {
		for _, version := range []string{"v2/red", "v1/blue"} {
			t.Run(name+" to "+version, func(t *testing.T) {
				w := newRollout(t, test.app)
				w.edit(version)
				w.expect(Available, times(test.replicas, version))
				batchEqual(t, "acts", w.acts(), test.acts)
				batchEqual(t, "review at rest", w.out.Review, time.Time{})
			})
		}
	}
}

func TestAnEditThatCannotStartStopsNothing(t *testing.T) {
	for name, test := range everyStrategy {
		for _, version := range []string{"missing/blue", "v2/none"} {
			t.Run(name+" to "+version, func(t *testing.T) {
				w := newRollout(t, test.app)
				w.edit(version)
				w.reboot()
				w.run(time.Minute)
				w.in.State = State{}
				w.rest()
				pods := times(test.replicas, "v1/red")
				if test.acts[0] == '+' {
					pods = "!" + version + " " + pods
				}
				w.expect(Progressing, pods)
				batchEqual(t, "reason", w.out.Status.Reason, "Lacking")
				batchEqual(t, "acts", len(w.log), len(w.in.Pods)-test.replicas)
				w.evict("v1/red")
				w.expect(Progressing, pods)
			})
		}
	}
}

func TestAFailedRolloutReplacesOldPodsAsTheyWere(t *testing.T) {
	for spec, pods := range map[string]string{"": "!crash/blue v1/red v1/red v1/red", ", " + noSurge: "!crash/blue v1/red v1/red"} {
		w := newRollout(t, app{kind: "Deployment", replicas: 3, spec: hasty + spec})
		w.edit("crash/blue")
		w.evict("v1/red")
		w.expect(Failed, pods)
		w.edit("v2/blue")
		w.expect(Available, times(3, "v2/blue"))
	}
}

func TestARolloutThatFailsHalfWayFallsBackOnTheOldPods(t *testing.T) {
	w := newRollout(t, app{kind: "Deployment", replicas: 3, spec: hasty})
	w.declare("v2/blue")
	w.run(modelStart + proofOfReadiness + modelStop)
	w.expect(Progressing, "!v2/blue v1/red v1/red v2/blue")
	for i, pod := range w.in.Pods {
		if versionOf(pod.Pod) == "v2/blue" {
			w.stumble(&w.in.Pods[i])
			w.due[pod.Object.Name] = time.Hour
		}
	}
	w.run(2 * time.Minute)
	w.expect(Failed, "!v2/blue v1/red v1/red v1/red")
}

func TestDeadlinesCountOnlyWatchedTime(t *testing.T) {
	const year = 365 * 24 * time.Hour
	for over, a := range map[Phase][]app{
		Failed:     {{kind: "Deployment", replicas: 1, spec: hasty}},
		RolledBack: {{kind: "Deployment", replicas: 1, spec: recreates, rollbackAfter: "60s"}, {kind: "Pod", rollbackAfter: "60s"}},
	} {
		for name, upset := range map[string]func(*rolloutWorld){
			"a restart":         func(w *rolloutWorld) { w.restartAgent(0) },
			"downtime":          func(w *rolloutWorld) { w.restartAgent(time.Hour) },
			"a jump to the end": func(w *rolloutWorld) { w.in.Now = w.in.Now.Add(25 * time.Second) },
			"a jump ahead":      func(w *rolloutWorld) { w.in.Now = w.in.Now.Add(year) },
			"a jump back":       func(w *rolloutWorld) { w.in.Now = w.in.Now.Add(-year) },
		} {
			for _, a := range a {
				t.Run(a.kind+" "+string(over)+" "+name, func(t *testing.T) {
					w := newRollout(t, a)
					w.declare("mute/red")
					w.run(45 * time.Second)
					upset(w)
					w.rest()
					w.run(10 * time.Second)
					batchEqual(t, "phase after 55 s", w.out.Status.Phase, Progressing)
					w.run(5*time.Second + lap)
					batchEqual(t, "phase a lap after the end", w.out.Status.Phase, over)
					upset(w)
					w.rest()
					batchEqual(t, "phase from then on", w.out.Status.Phase, over)
				})
			}
		}
	}
}

func TestRollback(t *testing.T) {
	for _, a := range []app{{kind: "Pod", rollbackAfter: "30s"}, {kind: "Deployment", replicas: 1, spec: recreates, rollbackAfter: "30s"}} {
		t.Run(a.kind+" stays back until the next edit", func(t *testing.T) {
			w := newRollout(t, a)
			w.edit("crash/blue")
			w.log = nil
			w.reboot()
			w.edit("crash/blue")
			w.expect(RolledBack, "v1/red")
			batchEqual(t, "acts", w.log, nil)
			w.edit("v2/blue")
			w.expect(Available, "v2/blue")
			w.edit("mute/red")
			w.expect(RolledBack, "v2/blue")
		})
		t.Run(a.kind+" is not left down by an edit that cannot start", func(t *testing.T) {
			w := newRollout(t, a)
			w.edit("missing/red")
			batchEqual(t, "phase while the old one serves", w.out.Status.Phase, Progressing)
			w.declare("crash/blue")
			w.run(10 * time.Second)
			w.edit("missing/blue")
			w.expect(RolledBack, "v1/red")
		})
	}
}

func TestOldCodeDoesNotComeBackUnasked(t *testing.T) {
	w := newRollout(t, app{kind: "Deployment", replicas: 1, spec: recreates})
	w.edit("crash/red")
	w.edit("missing/red")
	w.evict("crash/red")
	w.expect(Progressing, "!crash/red")

	w = newRollout(t, app{kind: "DaemonSet", rollbackAfter: "30s"})
	w.edit("crash/red")
	w.expect(Progressing, "!crash/red")

	w = newRollout(t, app{kind: "StatefulSet", replicas: 1})
	for w.app.replicas = range 2 {
		w.edit("v2/red")
	}
	batchEqual(t, "acts", w.log, []string{"-web-0", "+web-0 v2/red"})
}

func TestStrategiesThatWait(t *testing.T) {
	for _, test := range []struct {
		app
		phase           Phase
		edited, evicted string
	}{
		{app{kind: "Deployment", replicas: 2, spec: "paused: true"}, Suspended, "v1/red v1/red", "v1/red v1/red"},
		{app{kind: "DaemonSet", spec: "updateStrategy: {type: OnDelete}"}, Available, "v1/red", "v2/red"},
		{app{kind: "StatefulSet", replicas: 2, spec: "updateStrategy: {type: OnDelete}"}, Available, "v1/red v1/red", "v2/red v1/red"},
		{app{kind: "StatefulSet", replicas: 2, spec: "updateStrategy: {rollingUpdate: {partition: 1}}"}, Available, "v1/red v2/red", "v1/red v2/red"},
	} {
		w := newRollout(t, app{kind: test.kind, replicas: test.replicas})
		w.app = test.app
		w.edit("v2/red")
		w.expect(test.phase, test.edited)
		w.evict("v1/red")
		w.expect(test.phase, test.evicted)
	}
}
