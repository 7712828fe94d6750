package fake

import (
	"slices"

	"podagent/agent/container"
)

// Instance is a sandbox or container as the machine sees it.
type Instance struct {
	container.Status
	Pod       container.PodIdentity
	IsSandbox bool
	// IP and Ports are a sandbox's, and Env a container's.
	IP    string
	Ports []container.PortMapping
	Env   []container.EnvVar
	// Killed is set if a call ended it.
	Killed bool
}

// Instances returns this agent's sandboxes and containers, oldest first. It counts as no call.
func (r *Runtime) Instances() []Instance {
	r.mu.Lock()
	defer r.mu.Unlock()
	var all []Instance
	for _, i := range r.instances {
		if i.owner == r {
			all = append(all, i.describe())
		}
	}
	return all
}

// Instance returns one of them. It counts as no call.
func (r *Runtime) Instance(id container.ID) (Instance, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if found, err := r.find(id); err == nil {
		return found.describe(), true
	}
	return Instance{}, false
}

// Watch sets a function that is told of each start and exit, in order. It must not use the runtime.
func (r *Runtime) Watch(watch func(Instance)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.watch = watch
}

func (i *instance) describe() Instance {
	described := Instance{Status: i.status, Pod: i.pod, IsSandbox: i.sandbox != nil, IP: i.ip, Env: slices.Clone(i.config.Env), Killed: i.killed}
	if i.sandbox != nil {
		described.Ports = slices.Clone(i.sandbox.Ports)
	}
	return described
}

func (i *instance) changedState() {
	if i.owner.watch != nil {
		i.owner.watch(i.describe())
	}
	i.announce()
}
