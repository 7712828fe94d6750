package workloads

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podagent/agent/internal/pod/podspec"
	"podagent/manifests"
)

// batchWorld plays the agent around one Job or CronJob.
type batchWorld struct {
	t   *testing.T
	in  Input
	out Output
	// started has every pod that was ever made, and events every event's reason.
	started []*corev1.Pod
	events  []string
	// slow keeps removed pods Leaving until reap.
	slow bool
}

func batchTime(text string) time.Time {
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		panic(err)
	}
	return at.UTC()
}

var batchEpoch = batchTime("2026-06-01T12:00:30Z")

func jobTestSpec() batchv1.JobSpec {
	return batchv1.JobSpec{
		Completions: new(int32(1)), Parallelism: new(int32(1)), BackoffLimit: new(int32(6)),
		Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{
			Name: "c", Image: "work:1",
			EnvFrom: []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "app"}}}},
		}}}},
	}
}

func jobWorld(t *testing.T, edit func(*batchv1.JobSpec)) *batchWorld {
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "work", Namespace: "default"}, Spec: jobTestSpec()}
	edit(&job.Spec)
	w := &batchWorld{t: t, in: Input{Object: manifests.Object{Job: job}, Now: batchEpoch}}
	w.settle()
	return w
}

func cronWorld(t *testing.T, now time.Time, edit func(*batchv1.CronJobSpec)) *batchWorld {
	cron := &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Name: "tick", Namespace: "default"}, Spec: batchv1.CronJobSpec{
		Schedule: "* * * * *", TimeZone: new("UTC"), ConcurrencyPolicy: batchv1.AllowConcurrent, JobTemplate: batchv1.JobTemplateSpec{Spec: jobTestSpec()},
	}}
	edit(&cron.Spec)
	w := &batchWorld{t: t, in: Input{Object: manifests.Object{CronJob: cron}, Now: now}}
	w.settle()
	return w
}

func (w *batchWorld) editJob(edit func(*batchv1.JobSpec)) {
	w.in.Object.Job = w.in.Object.Job.DeepCopy()
	edit(&w.in.Object.Job.Spec)
	w.settle()
}

func (w *batchWorld) editCron(edit func(*batchv1.CronJobSpec)) {
	w.in.Object.CronJob = w.in.Object.CronJob.DeepCopy()
	edit(&w.in.Object.CronJob.Spec)
	w.settle()
}

func (w *batchWorld) setConfig(value string) {
	data := podspec.NewData(manifests.Object{ConfigMap: &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "app", Namespace: "default"}, Data: map[string]string{"K": value},
	}})
	pod := newPod(w.in.Object.Key(), w.in.Object.Template(), "", nil)
	w.in.Config = podspec.NewSnapshot(pod, func(manifests.Key) *podspec.Data { return data }, nil)
	w.settle()
}

func (w *batchWorld) stored(state State) string {
	encoded, err := json.Marshal(state)
	if err != nil {
		w.t.Fatal(err)
	}
	return string(encoded)
}

// restart takes the state through its stored form.
func (w *batchWorld) restart() {
	encoded, config := w.stored(w.in.State), map[string]*podspec.Data{}
	for _, kept := range w.in.State.Config() {
		for _, data := range kept.All() {
			config[data.Digest] = data
		}
	}
	w.in.State = State{}
	if err := json.Unmarshal([]byte(encoded), &w.in.State); err != nil {
		w.t.Fatal(err)
	}
	for _, kept := range w.in.State.Config() {
		kept.Resolve(config)
	}
}

// settle steps until nothing changes, and checks what holds for every step.
func (w *batchWorld) settle() {
	w.t.Helper()
	for range 10 {
		before := w.stored(w.in.State)
		w.out = Step(w.in)
		if w.stored(w.in.State) != before {
			w.t.Fatal("the step changed its input")
		}
		if review := w.out.Review; !review.IsZero() && !review.After(w.in.Now) {
			w.t.Fatalf("review at %v, and it is %v", review, w.in.Now)
		}
		if review := w.out.Review; w.in.Object.CronJob != nil && (review.IsZero() || review.Sub(w.in.Now) > time.Minute) {
			w.t.Fatalf("review at %v is not within a minute of %v", review, w.in.Now)
		}
		w.in.State = w.out.State
		if !w.apply() && w.stored(w.in.State) == before {
			if len(w.out.Events) > 0 {
				w.t.Fatalf("an idle step has events: %v", w.out.Events)
			}
			return
		}
		for _, event := range w.out.Events {
			w.events = append(w.events, string(event.Reason))
		}
	}
	w.t.Fatal("the controller does not come to rest")
}

func (w *batchWorld) apply() (changed bool) {
	for _, pod := range w.out.Pods {
		i := slices.IndexFunc(w.in.Pods, func(r Replica) bool { return r.Object.Name == pod.Object.Name })
		switch {
		case i < 0:
			w.in.Pods = append(w.in.Pods, Replica{Pod: pod, Created: w.in.Now, Phase: corev1.PodPending})
			w.started, changed = append(w.started, pod.Object), true
		case w.in.Pods[i].Leaving || w.in.Pods[i].Object != pod.Object:
			w.t.Fatalf("pod %s was revived or edited", pod.Object.Name)
		default:
			w.in.Pods[i].Pod = pod
		}
	}
	for i, pod := range w.in.Pods {
		if !pod.Leaving && !slices.ContainsFunc(w.out.Pods, func(p Pod) bool { return p.Object == pod.Object }) {
			w.in.Pods[i].Leaving, changed = true, true
		}
	}
	slices.SortFunc(w.in.Pods, func(a, b Replica) int { return strings.Compare(a.Object.Name, b.Object.Name) })
	return (!w.slow && w.reap()) || changed
}

func (w *batchWorld) reap() bool {
	before := len(w.in.Pods)
	w.in.Pods = slices.DeleteFunc(w.in.Pods, func(pod Replica) bool { return pod.Leaving })
	return len(w.in.Pods) < before
}

// live lists the pods that are neither finished nor leaving.
func (w *batchWorld) live() []*Replica {
	var pods []*Replica
	for i := range w.in.Pods {
		if pod := &w.in.Pods[i]; !pod.Leaving && pod.Phase != corev1.PodSucceeded && pod.Phase != corev1.PodFailed {
			pods = append(pods, pod)
		}
	}
	return pods
}

// exit moves the first live pod to a phase.
func (w *batchWorld) exit(phase corev1.PodPhase) {
	w.t.Helper()
	if len(w.live()) == 0 {
		w.t.Fatalf("no pod is live; status %+v", w.out.Status)
	}
	pod := w.live()[0]
	pod.Phase, pod.FinishedAt = phase, w.in.Now
	w.settle()
}

func (w *batchWorld) succeedAll() {
	for len(w.live()) > 0 {
		w.exit(corev1.PodSucceeded)
	}
}

func (w *batchWorld) pass(d time.Duration) { w.t.Helper(); w.jump(w.in.Now.Add(d)) }

func (w *batchWorld) jump(to time.Time) {
	w.t.Helper()
	w.in.Now = to
	w.settle()
}

func (w *batchWorld) want(phase Phase, live, started int) {
	w.t.Helper()
	if w.out.Status.Phase != phase || len(w.live()) != live || len(w.started) != started {
		w.t.Fatalf("%s (%s) with %d live of %d started pods, want %s with %d of %d",
			w.out.Status.Phase, w.out.Status.Message, len(w.live()), len(w.started), phase, live, started)
	}
}

func batchEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
