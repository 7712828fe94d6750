package timing

// operation is a method of the runtime.
type operation int

const (
	opVersion operation = iota
	opListPods
	opListAllContainers
	opPodNetwork
	opRunPod
	opKillPod
	opRemovePod
	opSandboxStatus
	opCreateContainer
	opStartContainer
	opKillContainer
	opRemoveContainer
	opContainerStatus
	opImageStatus
	opListImages
	opPullImage
	opRemoveImage
	opImageDisk
	opLogs
	opExec
	opUsage
	opExecStream
	opAttach
	opPortForward
	opEvents
	opResume
	numOperations
)

type callKind int

const (
	// change fails with any error.
	change callKind = iota
	// lookup may find that its subject is missing or has stopped.
	lookup
	// session is a lookup that lasts as long as its user likes, and so is not timed.
	session
)

// operations has the kubelet's name wherever the kubelet has the operation.
var operations = [numOperations]struct {
	name string
	kind callKind
}{
	opVersion:           {"version", lookup},
	opListPods:          {"list_containers", lookup},
	opListAllContainers: {"list_all_containers", lookup},
	opPodNetwork:        {"pod_network", change},
	opRunPod:            {"run_podsandbox", change},
	opKillPod:           {"stop_podsandbox", change},
	opRemovePod:         {"remove_podsandbox", change},
	opSandboxStatus:     {"podsandbox_status", lookup},
	opCreateContainer:   {"create_container", change},
	opStartContainer:    {"start_container", change},
	opKillContainer:     {"stop_container", change},
	opRemoveContainer:   {"remove_container", change},
	opContainerStatus:   {"container_status", lookup},
	opImageStatus:       {"image_status", lookup},
	opListImages:        {"list_images", lookup},
	opPullImage:         {"pull_image", change},
	opRemoveImage:       {"remove_image", change},
	opImageDisk:         {"image_fs_info", lookup},
	opLogs:              {"container_logs", lookup},
	opExec:              {"exec_sync", lookup},
	opUsage:             {"container_stats", lookup},
	opExecStream:        {"exec", session},
	opAttach:            {"attach", session},
	opPortForward:       {"port_forward", session},
	opEvents:            {"get_container_events", lookup},
	opResume:            {"resume_container", change},
}
