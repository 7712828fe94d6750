package workloads

import (
	"strings"
	"testing"
	"time"

	"podagent/agent/internal/pod/podspec"
)

func TestStatefulSetKeepsItsOrder(t *testing.T) {
	const claims = "serviceName: db, volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]"
	w := newRollout(t, app{kind: "StatefulSet", spec: claims})
	w.app.replicas = 2
	w.declare("v1/red")
	w.expect(Progressing, "!v1/red")
	w.run(time.Minute)
	w.edit("v2/red")
	w.edit("missing/red")
	w.evict("v2/red")
	for _, pod := range w.in.Pods {
		batchEqual(t, "claims", podspec.Claims(pod.Object), []string{"data-" + pod.Object.Name})
		batchEqual(t, "host", pod.Object.Spec.Hostname+"."+pod.Object.Spec.Subdomain, pod.Object.Name+".db")
	}
	w.app.replicas = 0
	w.edit("v2/red")
	batchEqual(t, "acts", strings.Join(w.log, " "),
		"+web-0 v1/red +web-1 v1/red -web-1 +web-1 v2/red -web-0 +web-0 v2/red -web-0 +web-0 v2/red -web-1 -web-0")
}

func TestAStuckStatefulSetRecovers(t *testing.T) {
	for _, spec := range []string{"", parallel} {
		for _, bad := range []string{"crash/blue", "mute/blue"} {
			for _, mended := range []string{"v1/red", "v2/blue"} {
				w := newRollout(t, app{kind: "StatefulSet", replicas: 3, spec: spec})
				// Pods that are only starting must not all be given up for an unproven version.
				w.reboot()
				w.edit(bad)
				w.evict("v1/red")
				w.expect(Progressing, "v1/red v1/red !"+bad)
				w.edit(mended)
				w.expect(Available, times(3, mended))

				w = newRollout(t, app{kind: "StatefulSet", replicas: 3, spec: spec, version: bad})
				w.edit(mended)
				w.expect(Available, times(3, mended))
			}
		}
	}
}

func TestAPodTakenOutOfTurnLeavesTheOthersOld(t *testing.T) {
	w := newRollout(t, app{kind: "StatefulSet", replicas: 3, spec: parallel})
	w.stumble(w.pod("web-0"))
	w.due["web-0"] = time.Hour
	w.edit("crash/blue")
	w.evict("v1/red")
	w.expect(Progressing, "!crash/blue v1/red v1/red")
}
