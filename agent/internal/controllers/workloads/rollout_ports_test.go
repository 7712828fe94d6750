package workloads

import (
	"testing"
	"time"
)

func sharing(kind, spec string) app {
	return app{kind: kind, spec: spec, replicas: 1, hostPort: true, sharesHostPorts: true}
}

func (w *rolloutWorld) acts() (acts string) {
	for _, act := range w.log {
		acts += act[:1]
	}
	return acts
}

func TestWhenAHostPortIsShared(t *testing.T) {
	const hostPath = ", volumes: [{name: d, hostPath: {path: /srv}}]"
	plain := sharing("Deployment", "strategy: {rollingUpdate: {maxUnavailable: 0}}")
	onHost, writer, reader := plain, plain, plain
	onHost.podSpec = ", hostNetwork: true"
	writer.podSpec, writer.container = hostPath, ", volumeMounts: [{name: d, mountPath: /d}]"
	reader.podSpec, reader.container = hostPath, ", volumeMounts: [{name: d, mountPath: /d, readOnly: true}]"
	same := func(a app) [2]app { return [2]app{a, a} }
	for name, test := range map[string]struct {
		edit [2]app
		acts string
	}{
		"ReplicaSet":            {same(sharing("ReplicaSet", "")), "+-"},
		"ReplicationController": {same(sharing("ReplicationController", "")), "+-"},
		"surging DaemonSet":     {same(sharing("DaemonSet", everyStrategy["surging DaemonSet"].spec)), "+-"},
		"a reader":              {same(reader), "+-"},
		"DaemonSet":             {same(sharing("DaemonSet", "")), "-+"},
		"StatefulSet":           {same(sharing("StatefulSet", "")), "-+"},
		"Recreate":              {same(sharing("Deployment", recreates)), "-+"},
		"no surge":              {same(sharing("Deployment", noSurge)), "-+"},
		"to the host":           {[2]app{plain, onHost}, "-+"},
		"from the host":         {[2]app{onHost, plain}, "-+"},
		"to a writer":           {[2]app{plain, writer}, "-+"},
		"from a writer":         {[2]app{writer, plain}, "-+"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newRollout(t, test.edit[0])
			w.app = test.edit[1]
			w.check = func() {
				if test.acts == "-+" && len(w.in.Pods) > 1 {
					t.Fatalf("two pods at once after %v", w.log)
				}
			}
			w.edit("v2/red")
			w.expect(Available, "v2/red")
			batchEqual(t, "acts", w.acts(), test.acts)
		})
	}
}

func TestABadVersionLeavesTheHostPortToTheOldPod(t *testing.T) {
	w := newRollout(t, sharing("Deployment", hasty))
	w.declare("crash/red")
	for restarts := range 5 {
		for i := range w.in.Pods {
			if pod := &w.in.Pods[i]; versionOf(pod.Pod) == "crash/red" {
				pod.ReadySince, pod.Restarts, pod.JustStarted = w.in.Now, restarts, true
				w.rest()
				w.run(2 * time.Second)
				w.stumble(pod)
			}
		}
		w.rest()
	}
	w.run(2 * time.Minute)
	w.expect(Failed, "!crash/red v1/red")
	batchEqual(t, "acts", w.acts(), "+")
}

func TestRollbackOfAPodThatSharesItsHostPort(t *testing.T) {
	a := sharing("Deployment", "")
	a.rollbackAfter = "60s"
	w := newRollout(t, a)
	w.edit("missing/red")
	w.expect(Progressing, "!missing/red v1/red")
	w.declare("mute/red")
	w.run(50 * time.Second)
	w.expect(Progressing, "!mute/red v1/red")
	w.run(20 * time.Second)
	w.expect(RolledBack, "v1/red")
	w.reboot()
	w.run(time.Minute)
	w.expect(RolledBack, "v1/red")
	batchEqual(t, "acts", w.acts(), "+-+-")
	w.edit("v2/red")
	w.expect(Available, "v2/red")
}
