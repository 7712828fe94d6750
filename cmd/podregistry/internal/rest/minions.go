package rest

import (
	"errors"
	"fmt"
	"slices"

	"podagent/internal/cluster"
	"podagent/manifests"
	"podagent/registry"
)

const kindMinion = "Minion"

var minions = readOnly(kindMinion, (*registry.Registry).ListMachines, (*registry.Registry).GetMachine, showMinion)

// minion is 2014's word for a machine.
type minion struct {
	typeMeta
	ID              string            `json:"id"`
	HostIP          string            `json:"hostIP"`
	Alive           bool              `json:"alive"`
	Capacity        cluster.Resources `json:"capacity"`
	Local           cluster.Resources `json:"local"`
	Unhealthy       string            `json:"unhealthy,omitempty"`
	Unserved        map[string]string `json:"unserved,omitempty"`
	AllowPrivileged bool              `json:"allowPrivileged,omitempty"`
	Version         string            `json:"version,omitempty"`
	notes
}

func showMinion(machine registry.Machine) document {
	return &minion{
		typeMeta: typeMeta{kindMinion, earlyVersion}, ID: machine.Name, HostIP: machine.Address, Alive: machine.Alive,
		Capacity: machine.Capacity, Local: machine.Local, Unhealthy: machine.Unhealthy, Unserved: machine.Unserved,
		AllowPrivileged: machine.AllowPrivileged, Version: machine.Version,
	}
}

func deleteMinion(c *call) error {
	return c.sendDeleted(c.registry.DeleteMachine(c.ctx, c.id), fmt.Sprintf("machine %q is deleted, with its pods", c.id))
}

func (c *call) machinesOf(stored []registry.Pod) (map[string]registry.Machine, error) {
	names := make([]string, len(stored))
	for i, pod := range stored {
		names[i] = pod.Object.Spec.NodeName
	}
	return c.machinesNamed(names)
}

// machinesNamed returns at least those of the names that have reported. A call
// about one pod reads one machine, however many there are.
func (c *call) machinesNamed(names []string) (map[string]registry.Machine, error) {
	names = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool { return name == "" })
	switch len(names) {
	case 0:
		return nil, nil
	case 1:
		machine, err := c.registry.GetMachine(c.ctx, names[0])
		if errors.Is(err, registry.ErrNotFound) {
			return nil, nil
		}
		return map[string]registry.Machine{names[0]: machine}, err
	}
	all, err := c.registry.ListMachines(c.ctx)
	machines := make(map[string]registry.Machine, len(all))
	for _, machine := range all {
		machines[machine.Name] = machine
	}
	return machines, err
}

// warnOfUnknownMachines catches a misspelt name, under which a pod would wait for ever.
func (c *call) warnOfUnknownMachines(objects []manifests.Object) error {
	names := make([]string, len(objects))
	for i, object := range objects {
		if object.Pod != nil {
			names[i] = object.Pod.Spec.NodeName
		} else if object.ReplicationController != nil {
			names[i] = object.Template().Spec.NodeName
		}
	}
	machines, err := c.machinesNamed(names)
	if err != nil {
		return err
	}
	for i, name := range names {
		if _, known := machines[name]; name != "" && !known {
			c.warnings = append(c.warnings, problemf(objects[i].Line, "", "%s", neverReported(name)))
		}
	}
	return nil
}
