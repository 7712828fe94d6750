package manifests

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

// workloadOf has its metadata on line 3, the fields from line 5, and the
// template on the line after them.
func workloadOf(kind Kind, fields string) string {
	template := "template: {metadata: {labels: {app: a}}, spec: {containers: [{name: c, image: app}]}}"
	switch kind {
	case KindJob, KindCronJob:
		template = strings.Replace(template, "spec: {", "spec: {restartPolicy: Never, ", 1)
		if kind == KindCronJob {
			template = "jobTemplate: {spec: {" + template + "}}"
		}
	case KindReplicationController:
	default:
		template += "\nselector: {matchLabels: {app: a}}"
	}
	return "apiVersion: " + kind.APIVersion() + "\nkind: " + string(kind) + "\nmetadata: {name: web}\nspec:\n" + indent(fields, "  ") + indent(template, "  ")
}

func edit(input, old, replacement string) string { return strings.Replace(input, old, replacement, 1) }

func inTemplate(input, fields string) string {
	return edit(input, "containers:", fields+", containers:")
}

func withHostPort(input string) string {
	return edit(input, "image: app", "image: app, ports: [{containerPort: 80, hostPort: 80}]")
}

func withAnnotation(input, entry string) string {
	return edit(input, "name: web", "name: web, annotations: {"+entry+"}")
}

func parseOne(t *testing.T, input string) Object {
	t.Helper()
	result := Parse([]byte(input), fromFile)
	if len(result.Objects) != 1 {
		t.Fatalf("got %d objects and the problems %q", len(result.Objects), describe(result))
	}
	return result.Objects[0]
}

// checkSpec compares all of an object's spec but its templates and its selector.
func checkSpec(t *testing.T, object Object, wantYAML string) {
	t.Helper()
	var got struct{ Spec map[string]any }
	var want map[string]any
	encoded, err := json.Marshal(object.Value())
	if err != nil || json.Unmarshal(encoded, &got) != nil || yaml.Unmarshal([]byte("{"+wantYAML+"}"), &want) != nil {
		t.Fatalf("cannot compare %s with %s (%v)", encoded, wantYAML, err)
	}
	for _, field := range []string{"template", "jobTemplate", "selector"} {
		delete(got.Spec, field)
	}
	if diff := cmp.Diff(want, got.Spec); diff != "" {
		t.Errorf("%s (-want +got):\n%s", object.Key(), diff)
	}
}

func TestWorkloadDefaults(t *testing.T) {
	const jobDefaults = "backoffLimit: 6, completionMode: NonIndexed, suspend: false"
	for _, c := range []struct {
		kind         Kind
		fields, want string
		pods         int
	}{
		{KindDeployment, "", "replicas: 1, revisionHistoryLimit: 10, progressDeadlineSeconds: 600, " +
			"strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}}", 1},
		{KindDeployment, "replicas: 0\nstrategy: {type: Recreate}", "replicas: 0, revisionHistoryLimit: 10, progressDeadlineSeconds: 600, strategy: {type: Recreate}", 0},
		{KindReplicaSet, "", "replicas: 1", 1},
		{KindReplicationController, `replicas: "3"`, "replicas: 3", 3},
		{KindDaemonSet, "", "revisionHistoryLimit: 10, updateStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}", 1},
		{KindStatefulSet, "serviceName: db", "serviceName: db, replicas: 1, revisionHistoryLimit: 10, podManagementPolicy: OrderedReady, " +
			"updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 0}}, persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}", 1},
		{KindJob, "", "completions: 1, parallelism: 1, " + jobDefaults, 1},
		{KindJob, "parallelism: 4", "parallelism: 4, " + jobDefaults, 4},
		{KindJob, "parallelism: 4\ncompletions: 2", "completions: 2, parallelism: 4, " + jobDefaults, 2},
		{KindCronJob, "schedule: '@daily'", "schedule: '@daily', concurrencyPolicy: Allow, suspend: false, successfulJobsHistoryLimit: 3, failedJobsHistoryLimit: 1", 1},
	} {
		input := workloadOf(c.kind, c.fields)
		parseCleanly(t, input, fromFile)
		checkInvariants(t, []byte(input))
		object := parseOne(t, input)
		checkSpec(t, object, c.want)
		if key, policy := object.Key(), object.Template().Spec.Containers[0].ImagePullPolicy; key != (Key{c.kind, "default", "web"}) || policy != "Always" || object.PodCount() != c.pods {
			t.Errorf("%s with %q: got %s, pull policy %q and %d pods", c.kind, c.fields, key, policy, object.PodCount())
		}
	}
}

func TestClaimTemplateReplacesAVolume(t *testing.T) {
	input := inTemplate(workloadOf(KindStatefulSet, "volumeClaimTemplates: [{metadata: {name: data}}]"), "volumes: [{name: data}, {name: tmp}]")
	if volumes := parseOne(t, input).Template().Spec.Volumes; len(volumes) != 1 || volumes[0].Name != "tmp" {
		t.Errorf("got %v, want only tmp", volumes)
	}
}

func TestWorkloadsCountAgainstMaxPods(t *testing.T) {
	const tooMany = ": the input declares more than 250 pods, the limit set by -max_pods"
	cases := []problemCase{
		expect("at the limit", workloadOf(KindDeployment, "replicas: 250")),
		expect("together", workloadOf(KindDeployment, "replicas: 250")+"---\n"+workloadOf(KindDaemonSet, ""), "E:10: kind"+tooMany),
		expect("parallelism", workloadOf(KindJob, "parallelism: 1000000"), "E:5: spec.parallelism"+tooMany),
		expect("one at a time", workloadOf(KindJob, "completions: 1000000")),
		expect("CronJob", edit(workloadOf(KindCronJob, "schedule: '@daily'"), "{spec: {", "{spec: {parallelism: 251, "), "E:6: spec.jobTemplate.spec.parallelism"+tooMany),
	}
	for _, kind := range []Kind{KindDeployment, KindReplicaSet, KindReplicationController, KindStatefulSet} {
		cases = append(cases, expect(string(kind), workloadOf(kind, "replicas: 1000000"), "E:5: spec.replicas"+tooMany))
	}
	checkProblems(t, Options{MaxPods: 250}, cases...)
}

func TestRollbackAfter(t *testing.T) {
	const minute, at = RollbackAfter + ": 60s", `:3: metadata.annotations["podagent/rollback-after"]: `
	const noEffect = "W" + at + "has no effect here; it works on a Pod, and on a Deployment with Recreate, a hostPort, or one replica that writes data"
	recreate := workloadOf(KindDeployment, "strategy: {type: Recreate}")
	inPods := edit(recreate, "{labels:", "{annotations: {"+RollbackAfter+": 5m}, labels:")
	checkProblems(t, fromFile,
		expect("pod", withAnnotation(inSpec(""), minute)),
		expect("Recreate", withAnnotation(recreate, minute)),
		expect("in the template", inPods),
		expect("no surge", withAnnotation(workloadOf(KindDeployment, "strategy: {rollingUpdate: {maxSurge: 0%}}"), minute), noEffect),
		expect("host port", withAnnotation(withHostPort(workloadOf(KindDeployment, "")), minute)),
		expect("ReplicaSet with a host port", withAnnotation(withHostPort(workloadOf(KindReplicaSet, "")), minute), noEffect),
		expect("DaemonSet", withAnnotation(workloadOf(KindDaemonSet, ""), minute), noEffect),
		expect("rolling", withAnnotation(workloadOf(KindDeployment, ""), minute), noEffect),
		expect("StatefulSet", withAnnotation(withHostPort(workloadOf(KindStatefulSet, "")), minute), noEffect),
		expect("Job", withAnnotation(withHostPort(workloadOf(KindJob, "")), minute), noEffect),
		expect("no unit", withAnnotation(recreate, RollbackAfter+": 60"), "E"+at+`must be a duration above zero, such as 60s or 5m, not "60"`),
		expect("zero", withAnnotation(recreate, RollbackAfter+": 0s"), "E"+at+`must be a duration above zero, such as 60s or 5m, not "0s"`),
		expect("other prefix", withAnnotation(recreate, "podagent.io/rollback-after: 60s"),
			`W:3: metadata.annotations["podagent.io/rollback-after"]: unknown annotation, ignored; did you mean "podagent/rollback-after"?`),
	)
	for input, want := range map[string]time.Duration{
		recreate: 0, inPods: 5 * time.Minute, withAnnotation(inPods, minute): time.Minute, withAnnotation(inSpec(""), minute): time.Minute,
	} {
		if got := parseOne(t, input).RollbackAfter(); got != want {
			t.Errorf("got %s, want %s for:\n%s", got, want, input)
		}
	}
}

func TestEarlyController(t *testing.T) {
	const template = "\n  podTemplate: {labels: {name: a}, desiredState: {manifest: {containers: [{image: app, command: [run]}]}}}"
	early := func(fields string) string { return "id: myWeb\ndesiredState:\n  " + fields + template }
	for _, fields := range []string{"replicaSelector: {name: a}", "replicasInSet: {name: a}", ""} {
		object := parseOne(t, early(fields+"\n  replicas: 2"))
		checkSpec(t, object, "replicas: 2")
		pod := object.Template().Spec
		if object.Key().Name != "myWeb" || object.ReplicationController.Spec.Selector["name"] != "a" || pod.Containers[0].Args[0] != "run" || *pod.TerminationGracePeriodSeconds != 10 {
			t.Errorf("%q: got %v", fields, object.ReplicationController)
		}
	}
	checkProblems(t, fromFile,
		expect("no template", "id: a\ndesiredState: {replicas: 2}",
			"E:2: desiredState.podTemplate: is required", "E:2: desiredState.replicaSelector: is required, unless the template has labels"),
		expect("other labels", early("replicasInSet: {name: b}"), `E:3: desiredState.replicasInSet: "name=b" does not match desiredState.podTemplate.labels`),
		expect("no image", edit(early("replicas: 1"), "image: app", "name: a"), "E:4: desiredState.podTemplate.desiredState.manifest.containers[0].image: is required"),
	)
}
