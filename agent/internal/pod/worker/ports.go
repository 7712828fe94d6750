package worker

import (
	"context"

	"podagent/agent/internal/pod/plan"
	"podagent/agent/internal/pod/podspec"
	"podagent/agent/internal/pod/status"
	"podagent/internal/runtimes/runconfig"
)

// portsAreRules reports whether the pod's host ports follow the version in force. With
// no live sandbox the last one tells, so that finished work does not run again for a port.
func portsAreRules(observed plan.Observed) bool {
	sandbox := observed.LiveSandbox()
	if sandbox.ID == "" && len(observed.Sandboxes) > 0 {
		sandbox = observed.Sandboxes[0]
	}
	return runconfig.HasAddress(sandbox.Meta)
}

// claimPorts adds the target's host ports to the pod's claim.
func (v *versions) claimPorts(ctx context.Context) status.Problem {
	wanted := podspec.HostPorts(v.target.Pod)
	if err := v.Ports.Unreserved(v.identity.UID, v.owner, wanted); err != nil {
		return portTaken(err)
	}
	return portProblem(v.Ports.ClaimForEdit(ctx, v.identity, wanted))
}

// claimMovedPorts is claimPorts for ports that take force with the target, with no new sandbox to check them.
func (v *versions) claimMovedPorts(ctx context.Context, observed plan.Observed) status.Problem {
	if v.applied == nil || v.applied.SameHostPorts(v.target) || !portsAreRules(observed) && v.applied.SandboxHash() != v.target.SandboxHash() {
		return status.Problem{}
	}
	return v.claimPorts(ctx)
}

// enrol tells the checker with which pods this one may share its ports.
func (l *loop) enrol(declared podspec.Declaration) {
	l.Ports.Enrol(declared.UID, declared.Owner, l.versions.hostNetwork() || declared.Pod != nil && declared.Pod.Spec.HostNetwork)
}
