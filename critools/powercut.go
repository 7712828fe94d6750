package critools

import (
	"context"
	"errors"
	"strings"

	"github.com/golang/glog"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
	"podagent/internal/common/safetext"
	"podagent/internal/runtimes/cni"
)

// repairNetworkFiles lets the runtime take down the network of one of the agent's
// sandboxes that a power cut has ended. If it cannot, the runtime's refusal says the rest.
func (r *Runtime) repairNetworkFiles(ctx context.Context, sandbox *runtimeapi.PodSandboxStatus) {
	if sandboxState(sandbox.GetState()) == container.StateRunning {
		return
	}
	// One that was stopped in order has none left.
	results := cni.Results(cni.ResultsDir, sandbox.GetId())
	if len(results) == 0 {
		return
	}
	var leases []string
	more, detailsErr := r.sandboxDetails(ctx, container.ID(sandbox.GetId()))
	host, err := r.readConfig(ctx)
	if host.network != nil {
		leases, err = host.network.DropBlankLeases(more.addresses())
	}
	results, resultsErr := cni.DropDamagedResults(results)
	if dropped := append(leases, results...); len(dropped) > 0 {
		glog.Infof("Deleted what a power cut had damaged of sandbox %.12s: %s", sandbox.GetId(), safetext.Line(strings.Join(dropped, ", ")))
	}
	if err = errors.Join(detailsErr, err, resultsErr); err != nil {
		glog.Warningf("Cannot repair the CNI files of sandbox %.12s: %s", sandbox.GetId(), safetext.Line(err.Error()))
	}
}
