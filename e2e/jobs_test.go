//go:build e2e

package e2e

import (
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/testkit"
)

// task returns the template of a pod that adds a line to the host's file of that name, and then goes on with words.
func (d hostDir) task(name, words string) string {
	return d.n.template(name, spec("restartPolicy: Never", d.volumes(), containers(demo("c", "append /host/"+name+" ran -- "+words, mountHost))))
}

func (d hostDir) job(name, words string, members ...string) string {
	return resource("batch/v1", "Job", name, append(members, d.task(name, words))...)
}

func (d hostDir) runs(name string) int {
	d.n.Helper()
	return strings.Count(d.read(name), "ran\n")
}

func TestJobsRunOnce(t *testing.T) {
	n := startNode(t)
	host := n.newHostDir()
	n.WriteFile("jobs.yaml", host.job("batch", "await /host/go -- echo done", "completions: 3", "parallelism: 2")+
		host.job("brief", "exit 0", "ttlSecondsAfterFinished: 1"))
	n.Eventually("two pods run at once", func() bool { return host.runs("batch") == 2 })
	expect(n, "pods at once", len(n.workload("batch").Pods), 2)
	host.write("go", "")
	for _, pod := range n.awaitWorkloadPhase("batch", "Complete").podNames() {
		expect(n, "log of "+pod, n.Get("/containerLogs/"+pod+"/c"), "done\n")
	}
	n.Eventually("the pod of the Job with a TTL has come and gone", func() bool {
		return host.runs("brief") == 1 && !strings.Contains(n.Get("/pods"), `"name":"brief-`)
	})

	n.Kill()
	n.engine.remove(n.containers()...)
	n.Start()
	// By the time a new Job is complete, the old ones have had their chance.
	n.Apply(host.job("later", "exit 0", "completions: 2"))
	expect(n, "phase", n.workload("batch").Phase, "Complete")
	for name, want := range map[string]int{"batch": 3, "brief": 1, "later": 2} {
		expect(n, "runs of "+name, host.runs(name), want)
	}
}

func TestJobsGiveUp(t *testing.T) {
	n := startNode(t)
	host := n.newHostDir()
	n.Post(host.job("endless", "sleep", "activeDeadlineSeconds: 5"))
	n.contains(n.givesUp(host.job("broken", "exit 3", "backoffLimit: 1")), "job/default/broken", "BackoffLimitExceeded")
	expect(n, "runs of the broken Job", host.runs("broken"), 2)

	expect(n, "reason", n.awaitWorkloadPhase("endless", "Failed").Reason, "DeadlineExceeded")
	n.Eventually("nothing runs", func() bool { return len(n.containers(isRunning)) == 0 })
}

func TestCronJobFires(t *testing.T) {
	n := startNode(t)
	host := n.newHostDir()
	cron := func(name string, members ...string) string {
		return resource("batch/v1", "CronJob", name, append(members, `schedule: "* * * * *"`, "jobTemplate: {spec: {"+host.task(name, "exit 0")+"}}")...)
	}
	declared := time.Now()
	n.Apply(cron("paused", "suspend: true") + cron("tick", "timeZone: Asia/Kathmandu"))
	testkit.Eventually(t, "the CronJob fires", func() bool { return host.runs("tick") > 0 })

	pod := n.awaitWorkloadPhase("tick", "Scheduled").podNames()[0]
	n.awaitPhase(pod, corev1.PodSucceeded)
	minute, err := strconv.ParseInt(strings.Split(pod, "-")[1], 10, 64)
	n.Must(err)
	if due := time.Unix(minute*60, 0); due.Before(declared) || due.After(time.Now()) {
		t.Errorf("%s is for %v, but the CronJob was declared at %v", pod, due, declared)
	}
	expect(n, "phase of the suspended one", n.workload("paused").Phase, "Suspended")
	expect(n, "runs of the suspended one", host.runs("paused"), 0)
}
