package workloads

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

func jobSized(completions, parallelism int32) func(*batchv1.JobSpec) {
	return func(s *batchv1.JobSpec) { s.Completions, s.Parallelism = &completions, &parallelism }
}

func TestJobWorkQueue(t *testing.T) {
	w := jobWorld(t, func(s *batchv1.JobSpec) { s.Completions, s.Parallelism = nil, new(int32(3)) })
	w.exit(corev1.PodSucceeded)
	w.exit(corev1.PodFailed)
	w.pass(time.Hour)
	w.want(Progressing, 1, 3)
	w.exit(corev1.PodFailed)
	w.want(Complete, 0, 3)
}

func TestJobIndexed(t *testing.T) {
	w := jobWorld(t, func(s *batchv1.JobSpec) { jobSized(4, 2)(s); s.CompletionMode = new(batchv1.IndexedCompletion) })
	w.exit(corev1.PodFailed)
	w.pass(10 * time.Second)
	for i, index := range []string{"0", "1", "0"} {
		pod := w.started[i]
		batchEqual(t, "identity",
			[]string{pod.Annotations[batchv1.JobCompletionIndexAnnotation], pod.Spec.Containers[0].Env[0].Value, pod.Spec.Hostname, pod.Labels["job-name"]},
			[]string{index, index, "work-" + index, "work"})
	}
	w.exit(corev1.PodSucceeded)
	w.editJob(jobSized(1, 2))
	w.want(Progressing, 1, 4) // Index 1 no longer counts, and index 2 is stopped.
	w.exit(corev1.PodSucceeded)
	w.want(Complete, 0, 4)
}

func TestJobBackoff(t *testing.T) {
	w := jobWorld(t, func(s *batchv1.JobSpec) { s.BackoffLimit = new(int32(7)) })
	for i, seconds := range []int{10, 20, 40, 80, 160, 320, 360} {
		w.exit(corev1.PodFailed)
		batchEqual(t, "review", w.out.Review.Sub(w.in.Now), time.Duration(seconds)*time.Second)
		w.pass(time.Duration(seconds)*time.Second - 1)
		w.want(Progressing, 0, i+1)
		w.pass(1)
	}
	w.exit(corev1.PodFailed)
	for range 2 {
		w.pass(time.Hour)
		w.want(Failed, 0, 8)
		batchEqual(t, "failed and kept", []int{w.out.Status.Failed, len(w.in.Pods)}, []int{8, jobKept})
		w.in.State = State{}
	}
}

func TestJobRestartsCount(t *testing.T) {
	for _, test := range []struct {
		policy          corev1.RestartPolicy
		limit, restarts int
		want            Phase
	}{
		{"OnFailure", 0, 0, Progressing}, {"OnFailure", 0, 1, Failed}, {"OnFailure", 3, 2, Progressing}, {"OnFailure", 3, 3, Failed}, {"Never", 0, 5, Progressing},
	} {
		w := jobWorld(t, func(s *batchv1.JobSpec) {
			s.Template.Spec.RestartPolicy, s.BackoffLimit = test.policy, new(int32(test.limit))
		})
		w.live()[0].Restarts = test.restarts
		w.settle()
		batchEqual(t, "phase", w.out.Status.Phase, test.want)
	}
}

func TestJobTimers(t *testing.T) {
	for name, clock := range map[string][2]time.Time{
		"steady":       {batchEpoch, batchEpoch},
		"set at last":  {time.Unix(30, 0), batchEpoch},
		"years ahead":  {batchEpoch, batchEpoch.AddDate(9, 0, 0)},
		"back to 1970": {batchEpoch, time.Unix(30, 0)},
	} {
		t.Run(name, func(t *testing.T) {
			w := jobWorld(t, func(s *batchv1.JobSpec) {
				s.Suspend, s.ActiveDeadlineSeconds, s.TTLSecondsAfterFinished = new(true), new(int64(100)), new(int32(50))
			})
			w.jump(clock[0])
			w.want(Suspended, 0, 0)
			w.editJob(func(s *batchv1.JobSpec) { s.Suspend = nil })
			w.exit(corev1.PodFailed)
			w.jump(clock[1])
			w.pass(99 * time.Second)
			w.want(Progressing, 1, 2)
			w.pass(time.Second)
			w.want(Failed, 0, 2)
			batchEqual(t, "reason", w.out.Status.Reason, "DeadlineExceeded")
			w.jump(w.in.Now.AddDate(5, 0, 0))
			w.pass(49 * time.Second)
			batchEqual(t, "pods before the TTL", len(w.in.Pods), 1)
			w.pass(time.Second)
			batchEqual(t, "pods after the TTL", len(w.in.Pods), 0)
			w.want(Failed, 0, 2)
		})
	}
}

func TestJobUnknownPodDecidesNothing(t *testing.T) {
	w := jobWorld(t, func(s *batchv1.JobSpec) { s.ActiveDeadlineSeconds = new(int64(5)) })
	w.in.Pods[0].Unknown, w.in.Pods[0].Phase = true, corev1.PodFailed
	w.pass(time.Hour)
	batchEqual(t, "status", []any{w.out.Status.Phase, w.out.Status.Failed, len(w.in.Pods)}, []any{Progressing, 0, 1})
	w.in.Pods[0].Unknown, w.in.Pods[0].Phase = false, corev1.PodSucceeded
	w.settle()
	w.want(Complete, 0, 1)
}

func TestJobRunsAgainOnlyForANewTemplate(t *testing.T) {
	w := jobWorld(t, jobSized(1, 1))
	w.succeedAll()
	w.restart()
	w.setConfig("new")
	w.editJob(jobSized(5, 5))
	w.editJob(func(s *batchv1.JobSpec) { s.Suspend = new(true) })
	w.want(Complete, 0, 1)
	w.slow = true
	w.editJob(func(s *batchv1.JobSpec) { s.Suspend, s.Template.Spec.Containers[0].Image = nil, "work:2" })
	w.want(Progressing, 0, 1)
	w.reap()
	w.settle()
	w.want(Progressing, 5, 6)
}

func TestJobConfigFollowsOnlyUntilAPodRuns(t *testing.T) {
	w := jobWorld(t, jobSized(3, 3))
	w.setConfig("old")
	old := w.in.Config
	w.in.Pods[0].Phase = corev1.PodRunning
	w.in.Pods[1].RanImages = map[string]string{"init": "sha256:1"}
	w.setConfig("new")
	batchEqual(t, "configs", []bool{w.in.Pods[0].Config == old, w.in.Pods[1].Config == old, w.in.Pods[2].Config == w.in.Config}, []bool{true, true, true})
}

func TestJobStaysSmall(t *testing.T) {
	w := jobWorld(t, jobSized(100_000, 3))
	for range 300 {
		w.exit(corev1.PodSucceeded)
	}
	if size := len(w.stored(w.in.State)); size > 1000 || len(w.in.Pods) != 3+jobKept || w.out.Status.Succeeded != 300 {
		t.Fatalf("%d bytes of state, %d pods, %d succeeded", size, len(w.in.Pods), w.out.Status.Succeeded)
	}
}

// A new hash or stored form would run finished Jobs again after an upgrade.
func TestJobStoredForm(t *testing.T) {
	w := jobWorld(t, jobSized(1, 1))
	w.succeedAll()
	batchEqual(t, "state", w.stored(w.in.State),
		`{"batch":{"job":{"template":"6f24979c76","nextPod":1,"nextSlot":1,"pods":[{"number":0,"slot":0,"stage":"succeeded"}],"succeeded":1,`+
			`"startTime":"2026-06-01T12:00:30Z","timer":"2026-06-01T12:00:30Z","outcome":"Complete","endTime":"2026-06-01T12:00:30Z"}}}`)
}
