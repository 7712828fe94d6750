package worker

import (
	"cmp"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/internal/pod/plan"
	"podagent/agent/internal/pod/podspec"
	"podagent/agent/internal/pod/status"
	"podagent/agent/internal/reason"
	"podagent/agent/internal/storage/volumes"
	"podagent/internal/runtimes/execkill"
)

// devices notices that a running container's device was unplugged, or plugged
// in again: its mount keeps the dead node. No event tells of either.
type devices struct {
	*pod
	// polling is set while a running container has a device.
	polling bool
	problem status.Problem
}

// follow gives a cause to stop to each run whose device has a new node.
func (d *devices) follow(version *podspec.Version, observed plan.Observed) {
	before := d.problem
	d.polling, d.problem = false, status.Problem{}
	if version == nil {
		return
	}
	for _, member := range version.Members {
		runs := observed.RunsOf(member.Name)
		if len(runs) == 0 || !runs[0].Running() || runs[0].Stop != "" || runs[0].Hash != version.Hash(member.Name) {
			continue
		}
		restarts := version.Pod.Spec.RestartPolicy != corev1.RestartPolicyNever || member.Role == podspec.Sidecar
		for _, mount := range volumes.DeviceMounts(version.Pod, member.Container) {
			d.problem = cmp.Or(d.problem, d.check(&runs[0], mount, restarts))
		}
	}
	if d.problem.Failing && d.problem != before {
		d.events.Warningf(d.problem.Reason, "%s", d.problem.Message)
	}
}

func (d *devices) check(run *plan.Run, mount volumes.DeviceMount, restarts bool) status.Problem {
	current, present := mount.OnHost()
	first, noted := run.Devices[mount.ContainerPath]
	dead, seen := mount.Deleted(run.PID)
	if seen = seen && execkill.InCgroupOf(run.ID)(run.PID); !seen {
		dead = noted && first.Inode != current.Inode
	}
	dead = dead || noted && first.Number != current.Number
	if !present && !noted && !seen {
		// A directory or a file in /dev.
		return status.Problem{}
	}
	if d.polling = true; present && !noted {
		// Reports share the map.
		devices := map[string]podspec.DeviceNode{mount.ContainerPath: current}
		maps.Copy(devices, run.Devices)
		run.Devices = devices
	}
	switch {
	case !present:
		return failed(reason.DeviceMissing, fmt.Errorf("container %s has lost the device %q: plug it in again", run.Name, mount.HostPath))
	case dead && !restarts:
		return failed(reason.DeviceReplugged,
			fmt.Errorf("container %s cannot use the device %q since it was plugged in again, and its restartPolicy is Never: restart the pod", run.Name, mount.HostPath))
	case dead:
		run.Stop = plan.CauseDeviceReplugged
	}
	return status.Problem{}
}
