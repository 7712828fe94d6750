package validate

import (
	"math"
	"strings"
	"time"
	_ "time/tzdata" // An appliance may have no database of time zones.

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"podagent/manifests/internal/report"
)

// A Job's name is the value of a label, and a CronJob adds the time to its own.
const (
	longestJobName     = 63
	longestCronJobName = 52
)

func (w workload) job(spec *batchv1.JobSpec, path *report.Path) {
	if policy := spec.Template.Spec.RestartPolicy; policy != corev1.RestartPolicyOnFailure && policy != corev1.RestartPolicyNever {
		w.pod.Errorf(report.At("spec", "restartPolicy"), "must be set to OnFailure or Never in a Job")
	}
	w.pod.podSpec(nil)
	w.notNegative(path.Key("completions"), spec.Completions)
	w.notNegative(path.Key("parallelism"), spec.Parallelism)
	w.notNegative(path.Key("backoffLimit"), spec.BackoffLimit)
	w.notNegative(path.Key("ttlSecondsAfterFinished"), spec.TTLSecondsAfterFinished)
	if deadline := spec.ActiveDeadlineSeconds; deadline != nil {
		w.between(path.Key("activeDeadlineSeconds"), *deadline, 1, math.MaxInt32)
	}
	oneOf(w.validator, path.Key("completionMode"), *spec.CompletionMode, batchv1.NonIndexedCompletion, batchv1.IndexedCompletion)
	if *spec.CompletionMode != batchv1.IndexedCompletion {
		return
	}
	if spec.Completions == nil {
		w.Errorf(path.Key("completions"), "is required with completionMode: Indexed")
	}
	w.pod.replaced("hostname", spec.Template.Spec.Hostname, "each pod of an Indexed Job has the Job's name and its index as its host name")
}

func (w workload) cronJob(spec *batchv1.CronJobSpec) {
	path := report.At("spec")
	w.schedule(path.Key("schedule"), spec.Schedule)
	if zone := spec.TimeZone; zone != nil {
		if _, err := time.LoadLocation(*zone); err != nil || *zone == "" || *zone == "Local" {
			w.Errorf(path.Key("timeZone"), "must be a time zone such as Europe/Berlin or UTC, not %s", report.Quote(*zone))
		}
	}
	oneOf(w.validator, path.Key("concurrencyPolicy"), spec.ConcurrencyPolicy, batchv1.AllowConcurrent, batchv1.ForbidConcurrent, batchv1.ReplaceConcurrent)
	if deadline := spec.StartingDeadlineSeconds; deadline != nil {
		w.between(path.Key("startingDeadlineSeconds"), *deadline, 0, math.MaxInt32)
	}
	w.notNegative(path.Key("successfulJobsHistoryLimit"), spec.SuccessfulJobsHistoryLimit)
	w.notNegative(path.Key("failedJobsHistoryLimit"), spec.FailedJobsHistoryLimit)
	// kubectl writes a name there, which is worth no warning.
	if meta := &spec.JobTemplate.ObjectMeta; len(meta.Labels)+len(meta.Annotations) > 0 {
		w.ignore(path.Key("jobTemplate", "metadata"), "a CronJob's jobs are not objects; put labels and annotations in the pod's template")
	}
	w.job(&spec.JobTemplate.Spec, path.Key("jobTemplate", "spec"))
}

func (w workload) schedule(path *report.Path, text string) {
	const form = `five fields (minute, hour, day, month, weekday) such as "0 3 * * *", or a word such as @daily`
	if text == "" {
		w.Errorf(path, "is required: %s", form)
		return
	}
	if strings.Contains(text, "TZ=") {
		w.Errorf(path, "cannot name a time zone; use spec.timeZone")
		return
	}
	schedule, err := cron.ParseStandard(text)
	if err != nil {
		w.Errorf(path, "must be %s: %s", form, report.Quote(err.Error()))
		return
	}
	switch schedule := schedule.(type) {
	case cron.ConstantDelaySchedule:
		if schedule.Delay < time.Minute {
			w.Errorf(path, "must leave at least a minute between runs")
		}
	case *cron.SpecSchedule:
		// The library looks five years ahead, and would try each minute of them for an empty field.
		if schedule.Minute == 0 || schedule.Hour == 0 || schedule.Next(time.Unix(0, 0).UTC()).IsZero() {
			w.Errorf(path, "%s names a time that never comes", report.Quote(text))
		}
	}
}
