package timing

type callKind int

const (
	// change fails with any error.
	change callKind = iota
	// lookup may find that its subject is missing or has stopped.
	lookup
	// session is a lookup that lasts as long as its user likes, and so is not timed.
	session
)

// operation is a method of the runtime.
type operation struct {
	name string
	kind callKind
}

// operations has the kubelet's name wherever the kubelet has the operation.
var operations = [...]operation{
	{"version", lookup},
	{"list_containers", lookup},
	{"list_all_containers", lookup},
	{"pod_network", change},
	{"run_podsandbox", change},
	{"stop_podsandbox", change},
	{"remove_podsandbox", change},
	{"podsandbox_status", lookup},
	{"create_container", change},
	{"start_container", change},
	{"stop_container", change},
	{"remove_container", change},
	{"container_status", lookup},
	{"image_status", lookup},
	{"list_images", lookup},
	{"pull_image", change},
	{"remove_image", change},
	{"image_fs_info", lookup},
	{"container_logs", lookup},
	{"exec_sync", lookup},
	{"container_stats", lookup},
	{"exec", session},
	{"attach", session},
	{"port_forward", session},
	{"get_container_events", lookup},
	{"resume_container", change},
}
