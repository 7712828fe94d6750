package plan

import (
	"testing"
	"time"

	"podagent/agent/container"
)

func TestTheReasonOfAnExitStaysAsFirstRead(t *testing.T) {
	exit := container.Status{ID: "a", State: container.StateExited, FinishedAt: time.Unix(1000, 0), ExitCode: 137, Reason: container.ReasonError}
	known := Run{Status: exit, ExitRead: true}
	reason := func() string {
		return Observe(container.PodStatus{Containers: []container.Status{exit}}, []Run{known}, time.Unix(2000, 0)).Runs[0].Reason
	}
	if known.Reason = container.ReasonOOMKilled; reason() != container.ReasonOOMKilled {
		t.Errorf("once the kernel has forgotten: %s", reason())
	}
	if known.Reason, known.FinishedAt = reasonVanished, time.Unix(999, 0); reason() != container.ReasonError {
		t.Errorf("of one that was thought to be deleted: %s", reason())
	}
}
