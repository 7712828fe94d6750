package agent_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"podagent/agent"
)

func (w *world) expectChanges(mode agent.PostMode, body, want string) agent.Outcome {
	w.Helper()
	outcome, err := w.Post(w.Context(), agent.Post{Mode: mode, Body: []byte(body), DryRun: true})
	w.must(err)
	if got := fmt.Sprint(outcome.Changes); got != want {
		w.Errorf("got %s; want %s", got, want)
	}
	return outcome
}

func TestDryRunPreviewsAnEditOfAFile(t *testing.T) {
	scenario(t, func(w *world) {
		deployment := web("image: app:1, " + readsWord)
		w.writeFile("app.yaml", word("red")+deployment)
		w.pass(time.Minute)
		w.catchUp()

		outcome := w.expectChanges(agent.Merge, word("blue")+deployment, "[{deployment/default/web c replace [configmap/default/words]}]")
		if len(outcome.Warnings) != 1 || !strings.Contains(outcome.Warnings[0].Message, "previews an edit of /etc/pods/app.yaml") {
			w.Errorf("the warnings are %v; want one that names the file", outcome.Warnings)
		}
		if got := fmt.Sprint(outcome.Updated, outcome.Unchanged); got != "[configmap/default/words] [deployment/default/web]" {
			w.Errorf("updated and unchanged are %s", got)
		}
		w.expectChanges(agent.Delete, deployment, "[{deployment/default/web c stop [spec.template.spec.containers[c]]}]")

		for _, mode := range []agent.PostMode{agent.Merge, agent.Delete} {
			if _, err := w.try(mode, word("blue")); !errors.Is(err, agent.ErrConflict) {
				w.Errorf("a real write gave %v; want a conflict", err)
			}
		}
		w.pass(time.Minute)
		w.expect("", "")
	})
}

func TestDryRunTellsOnlyWhatHappens(t *testing.T) {
	job := func(podMembers string, spec ...string) string {
		return object("batch/v1", "Job", "once", append(spec, template("once", "restartPolicy: Never, "+podMembers, "image: app:1"))...)
	}
	onDelete := func(kind, image string) string {
		return object("apps/v1", kind, "web", "updateStrategy: {type: OnDelete}", "selector: {matchLabels: {app: web}}", template("web", "", "image: "+image))
	}
	for name, test := range map[string]struct{ before, after, want string }{
		"new with no replicas":    {word("red"), web("image: app:1", "replicas: 0"), "[]"},
		"edited with no replicas": {web("image: app:1", "replicas: 0"), web("image: app:2", "replicas: 0"), "[]"},
		"edited and scaled to 0":  {web("image: app:1"), web("image: app:2", "replicas: 0"), "[{deployment/default/web c stop [spec.replicas]}]"},
		"edited and woken":        {web("image: app:1", "replicas: 0"), web("image: app:2"), "[{deployment/default/web c start [spec.replicas]}]"},
		"paused":                  {web("image: app:1"), web("image: app:2", "paused: true"), "[]"},
		"OnDelete DaemonSet":      {onDelete("DaemonSet", "app:1"), onDelete("DaemonSet", "app:2"), "[]"},
		"OnDelete StatefulSet":    {onDelete("StatefulSet", "app:1"), onDelete("StatefulSet", "app:2"), "[]"},
		"a wider Job":             {job(""), job("", "parallelism: 2"), "[{job/default/once c start [spec.parallelism]}]"},
		"a Job that runs again": {
			job(""), strings.Replace(job(""), "labels:", "annotations: {run: again}, labels:", 1),
			"[{job/default/once c replace [spec.template.metadata.annotations]}]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(w *world) {
				w.post(test.before)
				w.expectChanges(agent.Merge, test.after, test.want)
			})
		})
	}
}
