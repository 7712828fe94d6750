package workloads

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podagent/agent/container"
	"podagent/agent/internal/pod/plan"
	"podagent/agent/internal/pod/podspec"
	"podagent/agent/internal/pod/status"
	"podagent/manifests"
)

// The model's pods take this long to get ready, and to go.
const modelStart, modelStop = 3 * time.Second, 2 * time.Second

// app is a manifest. A version is "<image>/<word in its ConfigMap>": the image
// "missing" or the word "none" cannot start, "crash" fails and "mute" is never ready.
type app struct {
	kind, spec, version, rollbackAfter string
	replicas                           int
	hostPort, sharesHostPorts          bool
	// podSpec and container are further members, each with a comma before it.
	podSpec, container string
}

func (a app) yaml() string {
	image, _, _ := strings.Cut(a.version, "/")
	meta, ports := "", ""
	if a.rollbackAfter != "" {
		meta = ", annotations: {podagent/rollback-after: " + a.rollbackAfter + "}"
	}
	if a.hostPort {
		ports = ", ports: [{containerPort: 80, hostPort: 80}]"
	}
	api, spec := "apps/v1", "containers: [{name: c, image: "+image+", envFrom: [{configMapRef: {name: app}}]"+ports+a.container+"}]"+a.podSpec
	selector := "selector: {matchLabels: {app: web}}, "
	if a.kind == "Pod" || a.kind == "ReplicationController" {
		api, selector = "v1", ""
	}
	if a.kind != "Pod" {
		spec = selector + "template: {metadata: {labels: {app: web}}, spec: {" + spec + "}}"
	}
	if a.kind != "Pod" && a.kind != "DaemonSet" {
		spec += fmt.Sprint(", replicas: ", a.replicas)
	}
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: web%s}\nspec: {%s, %s}\n", api, a.kind, meta, spec, a.spec)
}

func versionOf(pod Pod) string {
	word := "none"
	for _, data := range pod.Config.All() {
		word = data.ConfigMap.Data["WORD"]
	}
	return pod.Object.Spec.Containers[0].Image + "/" + word
}

func lackOf(version string) status.Problem {
	if strings.HasPrefix(version, "missing") || strings.HasSuffix(version, "none") {
		return status.Problem{Reason: "Lacking", Failing: true}
	}
	return status.Problem{}
}

// rolloutWorld plays the agent and the runtime around one object with lasting pods.
type rolloutWorld struct {
	*batchWorld
	app app
	// due is how long each pod still needs to start or to stop.
	due map[string]time.Duration
	// log has "+name version" for each pod that was made or edited, and "-name" for each removal.
	log []string
	// check is called for each step, before it is carried out.
	check func()
}

// newRollout starts an app and lets it get ready.
func newRollout(t *testing.T, a app) *rolloutWorld {
	w := &rolloutWorld{batchWorld: &batchWorld{t: t, in: Input{Now: batchEpoch, SharesHostPorts: a.sharesHostPorts}}, app: a, due: map[string]time.Duration{}, check: func() {}}
	w.declare(cmp.Or(a.version, "v1/red"))
	w.run(time.Minute)
	w.log = nil
	return w
}

func (w *rolloutWorld) declare(version string) {
	w.t.Helper()
	w.app.version = version
	parsed := manifests.Parse([]byte(w.app.yaml()), manifests.Options{})
	if len(parsed.Errors) > 0 {
		w.t.Fatal(parsed.Errors)
	}
	w.in.Object, w.in.Config, w.out.Preflight = parsed.Objects[0], nil, false
	if _, word, _ := strings.Cut(version, "/"); word != "none" {
		data := podspec.NewData(manifests.Object{ConfigMap: &corev1.ConfigMap{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
			ObjectMeta: metav1.ObjectMeta{Name: "app", Namespace: "default"}, Data: map[string]string{"WORD": word},
		}})
		pod := newRevision(w.in.Object, nil).Pod
		w.in.Config = podspec.NewSnapshot(pod, func(manifests.Key) *podspec.Data { return data }, nil)
	}
	w.rest()
}

// rest steps until nothing changes. As in the agent, a new pod is unknown at first.
func (w *rolloutWorld) rest() {
	w.t.Helper()
	var fresh []string
	for range 12 {
		asked, before := w.out.Preflight, w.in.State.Rollout
		if w.in.Preflight = (status.Problem{Reason: "Unchecked"}); asked {
			w.in.Preflight = lackOf(w.app.version)
		}
		w.out = Step(w.in)
		if review := w.out.Review; !review.IsZero() && !review.After(w.in.Now) {
			w.t.Fatalf("review at %v, and it is %v", review, w.in.Now)
		}
		w.check()
		w.in.State = w.out.State
		idle, logged := len(fresh) == 0 && asked == w.out.Preflight && before == w.in.State.Rollout, len(w.log)
		for _, name := range fresh {
			w.pod(name).Unknown = false
		}
		if fresh = w.carryOut(); idle && len(w.log) == logged {
			batchEqual(w.t, "events of an idle step", len(w.out.Events), 0)
			return
		}
	}
	w.t.Fatalf("the controller does not come to rest: %v", w.log)
}

func (w *rolloutWorld) pod(name string) *Replica {
	return (&batchStep{decision: decision{in: w.in}}).replica(name)
}

func (w *rolloutWorld) wanted(pod Replica) bool {
	return slices.ContainsFunc(w.out.Pods, func(p Pod) bool { return p.Object.Name == pod.Object.Name })
}

func (w *rolloutWorld) carryOut() (fresh []string) {
	for _, pod := range w.in.Pods {
		if !pod.Leaving && !w.wanted(pod) {
			w.remove(pod.Object.Name)
		}
	}
	for _, given := range w.out.Pods {
		name, version := given.Object.Name, versionOf(given)
		pod := w.pod(name)
		switch {
		case pod == nil:
			w.in.Pods, fresh = append(w.in.Pods, Replica{Unknown: true}), append(fresh, name)
			pod = &w.in.Pods[len(w.in.Pods)-1]
		case !pod.Leaving && versionOf(pod.Pod) == version:
			pod.Pod = given
			continue
		case w.app.kind != "Pod" || pod.Leaving:
			w.t.Fatalf("pod %s was revived or edited", name)
		}
		pod.Pod, pod.Problem, w.log = given, lackOf(version), append(w.log, "+"+name+" "+version)
		if pod.InForce = !pod.Problem.Failing; pod.InForce {
			w.stumble(pod)
			spec := &pod.Object.Spec.Containers[0]
			pod.Observed.Runs = []plan.Run{{Status: container.Status{Meta: container.Meta{Name: spec.Name}, ImageID: spec.Image}}}
			pod.RanImages = map[string]string{spec.Name: spec.Image}
		}
	}
	slices.SortFunc(w.in.Pods, func(a, b Replica) int { return strings.Compare(a.Object.Name, b.Object.Name) })
	return fresh
}

func (w *rolloutWorld) remove(name string) {
	pod := w.pod(name)
	pod.Leaving, w.due[name], w.log = true, modelStop, append(w.log, "-"+name)
}

// stumble has a pod start again.
func (w *rolloutWorld) stumble(pod *Replica) {
	if pod.InForce && !pod.Leaving {
		pod.ReadySince, pod.Problem, w.due[pod.Object.Name] = time.Time{}, status.Problem{Reason: "NotReady"}, modelStart
	}
}

// run lets time pass, with a step only when a pod changes or a review is due.
func (w *rolloutWorld) run(d time.Duration) {
	w.t.Helper()
	for ; d > 0; d -= time.Second {
		w.in.Now = w.in.Now.Add(time.Second)
		woken := !w.out.Review.IsZero() && !w.out.Review.After(w.in.Now)
		for i := range w.in.Pods {
			pod := &w.in.Pods[i]
			if w.due[pod.Object.Name] -= time.Second; w.due[pod.Object.Name] != 0 {
				continue
			}
			switch version := versionOf(pod.Pod); {
			case !pod.InForce, strings.HasPrefix(version, "mute"):
			case strings.HasPrefix(version, "crash"):
				pod.Problem = status.Problem{Reason: "CrashLoopBackOff", Failing: true}
			default:
				pod.ReadySince, pod.Problem = w.in.Now, status.Problem{}
			}
			woken = true
		}
		w.in.Pods = slices.DeleteFunc(w.in.Pods, func(pod Replica) bool { return pod.Leaving && w.due[pod.Object.Name] == 0 })
		if woken {
			w.rest()
		}
	}
}

// restartAgent is away for a while, and then knows nothing of the pods for a step.
func (w *rolloutWorld) restartAgent(away time.Duration) {
	w.t.Helper()
	w.restart()
	w.in.Now, w.out.Preflight = w.in.Now.Add(away), false
	known, logged := slices.Clone(w.in.Pods), len(w.log)
	if len(known) > 0 {
		for i, pod := range known {
			w.in.Pods[i] = Replica{Pod: pod.Pod, Leaving: pod.Leaving, Unknown: true, Problem: status.Problem{Reason: "Blind", Failing: true}}
		}
		w.rest()
		batchEqual(w.t, "acts on unknown pods", strings.Join(w.log[logged:], ", "), "")
		w.in.Pods = known
	}
	w.rest()
}

func (w *rolloutWorld) reboot() {
	for i := range w.in.Pods {
		w.stumble(&w.in.Pods[i])
	}
	w.restartAgent(time.Hour)
}

// expect compares the phase, and the pods' versions with "!" before those that are not ready.
func (w *rolloutWorld) expect(phase Phase, versions string) {
	w.t.Helper()
	var got []string
	for _, pod := range w.in.Pods {
		got = append(got, map[bool]string{true: "!"}[isDown(&pod)]+versionOf(pod.Pod))
	}
	if w.app.kind != "StatefulSet" {
		slices.Sort(got)
	}
	if w.out.Status.Phase != phase || strings.Join(got, " ") != versions {
		w.t.Fatalf("%+v with %v, want %s with [%s]; after %v", w.out.Status, got, phase, versions, w.log)
	}
}

// edit declares a version and waits until all but the longest deadlines are over.
func (w *rolloutWorld) edit(version string) {
	w.t.Helper()
	w.declare(version)
	w.run(3 * time.Minute)
}

// evict deletes the first pod of a version, as a user may.
func (w *rolloutWorld) evict(version string) {
	w.t.Helper()
	i := slices.IndexFunc(w.in.Pods, func(pod Replica) bool { return versionOf(pod.Pod) == version })
	w.remove(w.in.Pods[i].Object.Name)
	w.rest()
	w.run(time.Minute)
}
