//go:build e2e

package machines

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// orderlyStop is what testdata/app.yaml notes in a shutdown.
const orderlyStop = `web stops: db yes
db hook: peer yes
db stops: peer yes, sidecar yes
sidecar stops
peer stops`

// awaitApp returns when every pod serves, the clients are connected, and the node port answers from outside.
func (b *box) awaitApp() {
	b.Helper()
	for _, name := range []string{"peer", "db", "web"} {
		b.awaitReady(name)
	}
	outside := http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	b.Await("the node port answers", func() bool {
		_, err := fetch(&outside, "http://"+b.Address(nodePort)+"/common")
		return err == nil
	})
	// Each server starts a cat for its client.
	b.Await("the clients are connected", func() bool { return b.Sh("pgrep --count --full --exact cat || true") == "2" })
}

// awaitWork returns when the Job's program has begun that often, and is still at work.
func (b *box) awaitWork(runs int) {
	b.Helper()
	want := strings.TrimSpace(strings.Repeat("began\n", runs))
	b.Await(fmt.Sprint("run ", runs, " of the Job begins"), func() bool {
		if workloads := b.get("/workloads"); strings.Contains(workloads, `"Complete"`) {
			b.Fatalf("work that was interrupted counts as finished: %s", workloads)
		}
		noted, _ := b.Try("cat " + claim + "work")
		return noted == want
	})
	b.awaitReady("work")
}

// finishWork lets the Job succeed, and returns a check that it has not run since.
func (b *box) finishWork() (staysFinished func()) {
	b.Helper()
	b.Sh("touch " + claim + "finish; sync")
	complete := func() {
		b.awaitPod("work", "succeeds", func(status corev1.PodStatus) bool { return status.Phase == corev1.PodSucceeded })
		b.Await("the Job is complete", func() bool { return strings.Contains(b.get("/workloads"), `"Complete"`) })
	}
	complete()
	noted := b.Sh("cat "+claim+"work", "finished")
	return func() {
		b.Helper()
		complete()
		if now := b.Sh("cat " + claim + "work"); now != noted {
			b.Errorf("finished work has run again:\n%s", now)
		}
	}
}

// rebootInOrder checks what the application saw of a reboot, and that it comes back.
func (b *box) rebootInOrder() {
	b.Helper()
	b.Sh(": >" + claim + "log")
	b.Reboot()
	if noted := b.Sh("cat " + claim + "log"); noted != orderlyStop {
		b.Errorf("as they stopped, the pods noted:\n%s\nwant:\n%s", noted, orderlyStop)
	}
	if journal := b.Sh("journalctl --boot=-1 --unit=podagent-shutdown --output=cat", "stopped pod default/db", "Deactivated successfully"); strings.Contains(journal, "warning") {
		b.Errorf("the shutdown has warned:\n%s", journal)
	}
	b.awaitApp()
}
