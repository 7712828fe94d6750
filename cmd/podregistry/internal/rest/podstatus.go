package rest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/httpapi/podview"
	"podagent/registry"
)

// podState is the currentState of 2014.
type podState struct {
	Status  string                            `json:"status"`
	Host    string                            `json:"host,omitempty"`
	HostIP  string                            `json:"hostIP,omitempty"`
	PodIP   string                            `json:"podIP,omitempty"`
	Ready   bool                              `json:"ready"`
	Message string                            `json:"message,omitempty"`
	Info    map[string]*podview.ContainerInfo `json:"info,omitempty"`
}

func stateOf(pod *corev1.Pod) podState {
	status := &pod.Status
	state := podState{
		Status: "Waiting", Host: pod.Spec.NodeName, HostIP: status.HostIP, PodIP: status.PodIP,
		Ready: podview.IsReady(status), Message: status.Message, Info: podview.Info(status),
	}
	switch status.Phase {
	case corev1.PodRunning:
		state.Status = "Running"
	case corev1.PodSucceeded, corev1.PodFailed:
		state.Status = "Terminated"
	}
	return state
}

// statusOf joins the agent's word on a pod with what the registry knows.
func statusOf(pod registry.Pod, machines map[string]registry.Machine, redact bool) corev1.PodStatus {
	var status corev1.PodStatus
	if pod.Report != nil {
		if status = pod.Report.Status; redact {
			status = podview.Redact(&corev1.Pod{Status: status}).Status
		}
	}
	host := pod.Object.Spec.NodeName
	machine, known := machines[host]
	status.Phase, status.HostIP = cmp.Or(status.Phase, corev1.PodPending), cmp.Or(machine.Address, status.HostIP)
	if status.HostIPs = nil; status.HostIP != "" {
		status.HostIPs = []corev1.HostIP{{IP: status.HostIP}}
	}
	withheld := func(reason, message string) {
		status.Reason, status.Message = reason, message
		status.Conditions = append(
			slices.DeleteFunc(slices.Clone(status.Conditions), func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady }),
			corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, Reason: reason})
	}
	switch {
	case pod.Unplaced != "" && host == "":
		withheld(corev1.PodReasonUnschedulable, pod.Unplaced)
	case host == "":
		withheld("Unscheduled", "it waits for the scheduler to choose a machine")
	case !known:
		withheld("MachineUnknown", neverReported(host))
	case !machine.Alive && pod.Report == nil:
		withheld("MachineSilent", fmt.Sprintf("machine %q is silent, and has not taken the pod up", host))
	case !machine.Alive:
		withheld("MachineSilent", fmt.Sprintf("machine %q is silent: this status is the last known", host))
	case pod.Report == nil:
		withheld("Unreported", cmp.Or(unhealthy(machine), fmt.Sprintf("the agent of %q has not reported on it yet", host)))
	case pod.Report.Leaving:
		withheld("Leaving", "its agent is stopping it")
	case pod.Report.Refused != "":
		// An earlier version may still run, and be ready. The refusal may quote the pod.
		if status.Reason, status.Message = "Refused", "its agent refuses it"; !redact {
			status.Message += ": " + pod.Report.Refused
		}
	case status.Message == "" && !podview.IsReady(&status):
		status.Message = cmp.Or(status.Reason, agentsReason(&status), unhealthy(machine))
	}
	return status
}

func neverReported(machine string) string {
	return fmt.Sprintf("machine %q has never reported: check the name against %s, or start its agent with -etcd_servers", machine, minionsPath)
}

func unhealthy(machine registry.Machine) string {
	if machine.Unhealthy == "" {
		return ""
	}
	return fmt.Sprintf("machine %q cannot start pods: %s", machine.Name, machine.Unhealthy)
}

// agentsReason picks the most telling cause out of the status of a pod that is not ready.
func agentsReason(status *corev1.PodStatus) string {
	join := func(parts ...string) string {
		return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
	}
	for _, container := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil && waiting.Reason != "" && waiting.Reason != "PodInitializing" {
			return join("container "+container.Name, waiting.Reason, waiting.Message)
		}
		if ended := container.State.Terminated; ended != nil && ended.ExitCode != 0 {
			return join(fmt.Sprintf("container %s exited with %d", container.Name, ended.ExitCode), ended.Reason, ended.Message)
		}
	}
	for _, condition := range status.Conditions {
		if why := join(condition.Reason, condition.Message); condition.Status != corev1.ConditionTrue && why != "" {
			return why
		}
	}
	return ""
}
