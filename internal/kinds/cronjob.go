package kinds

import (
	"cmp"
	"strings"
	"time"
	_ "time/tzdata" // An appliance may have no database of time zones.

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"podagent/internal/kinds/defaults"
	"podagent/internal/kinds/validate"
	"podagent/internal/parse/report"
)

var CronJob = define(Kind{
	GroupVersionKind: batchv1.SchemeGroupVersion.WithKind("CronJob"),
	Plural:           "cronjobs",
	ShortNames:       []string{"cj"},
	Columns:          "Name,Schedule,Timezone,Suspend,Active,Last Schedule,Age," + templateColumns,
	Rules: Job.Rules.With(validate.Rules{
		"CronJobSpec": {validate.Works("schedule timeZone concurrencyPolicy startingDeadlineSeconds suspend jobTemplate " +
			"successfulJobsHistoryLimit failedJobsHistoryLimit")},
		"JobTemplateSpec": {validate.Works("spec"), validate.Unused("metadata")},
	}),
}, funcs[*batchv1.CronJob]{
	setDefaults: defaultCronJob,
	check:       checkCronJob,
	cells:       cronJobCells,
	workload:    func(c *batchv1.CronJob) Workload { return jobWorkload(&c.Spec.JobTemplate.Spec, cronParallelismPath) },
})

// longestCronJobName leaves a Job's name room for the time.
const longestCronJobName = 52

var cronParallelismPath = report.At("spec", "jobTemplate", "spec", "parallelism")

func defaultCronJob(c *batchv1.CronJob) {
	spec := &c.Spec
	spec.ConcurrencyPolicy = cmp.Or(spec.ConcurrencyPolicy, batchv1.AllowConcurrent)
	defaults.Fill(&spec.Suspend, false)
	defaults.Fill(&spec.SuccessfulJobsHistoryLimit, 3)
	defaults.Fill(&spec.FailedJobsHistoryLimit, 1)
	defaultJobSpec(&spec.JobTemplate.Spec)
}

func checkCronJob(c *batchv1.CronJob, v *validate.Validator) {
	spec, path := &c.Spec, report.At("spec")
	w := v.Workload(&spec.JobTemplate.Spec.Template, path.Key("jobTemplate", "spec", "template"))
	w.NameFits(c.Name, longestCronJobName)
	checkSchedule(w, path.Key("schedule"), spec.Schedule)
	if zone := spec.TimeZone; zone != nil {
		if _, err := time.LoadLocation(*zone); err != nil || *zone == "" || *zone == "Local" {
			w.Errorf(path.Key("timeZone"), "must be a time zone such as Europe/Berlin or UTC, not %s", report.Quote(*zone))
		}
	}
	validate.OneOf(w.Validator, path.Key("concurrencyPolicy"), spec.ConcurrencyPolicy, batchv1.AllowConcurrent, batchv1.ForbidConcurrent, batchv1.ReplaceConcurrent)
	validate.AtLeast(w.Validator, path.Key("startingDeadlineSeconds"), spec.StartingDeadlineSeconds, 0)
	w.NotNegative(path.Key("successfulJobsHistoryLimit"), spec.SuccessfulJobsHistoryLimit)
	w.NotNegative(path.Key("failedJobsHistoryLimit"), spec.FailedJobsHistoryLimit)
	// kubectl writes a name there, which is worth no warning.
	if meta := &spec.JobTemplate.ObjectMeta; len(meta.Labels)+len(meta.Annotations) > 0 {
		w.Ignore(path.Key("jobTemplate", "metadata"), "a CronJob's jobs are not objects; put labels and annotations in the pod's template")
	}
	checkJobSpec(w, &spec.JobTemplate.Spec, path.Key("jobTemplate", "spec"))
	w.Finish(c, jobWorkload(&spec.JobTemplate.Spec, nil).Count)
}

func checkSchedule(w *validate.Workload, path *report.Path, text string) {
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

func cronJobCells(c *batchv1.CronJob) []string {
	suspended, last := "False", noValue
	if ptr.Deref(c.Spec.Suspend, false) {
		suspended = "True"
	}
	if c.Status.LastScheduleTime != nil {
		last = ageOf(*c.Status.LastScheduleTime)
	}
	job := c.Spec.JobTemplate.Spec
	names, images := containersOf(job.Template)
	return []string{
		c.Name, c.Spec.Schedule, cmp.Or(ptr.Deref(c.Spec.TimeZone, ""), noValue), suspended, decimal(len(c.Status.Active)), last,
		ageOf(c.CreationTimestamp), names, images, metav1.FormatLabelSelector(job.Selector),
	}
}
