package registry

import (
	"cmp"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"

	"podagent/internal/cluster"
	"podagent/internal/cluster/servicevars"
	"podagent/internal/common/errclass"
	"podagent/manifests"
)

// factory makes the manifests of one machine's list.
type factory struct {
	// address is the machine's, or else its name.
	address  string
	services []Service
}

// factoryReads are the ranges that a factory is made from.
func factoryReads(machine string) []clientv3.Op {
	return []clientv3.Op{under(cluster.ServicesPrefix), one(cluster.MachinesPrefix + machine)}
}

func (v *view) factory(machine string) factory {
	return factory{cmp.Or(v.reports.rows[machine].Address, machine), sorted(v.services.rows, nil)}
}

// build returns the stored value and the list entry of a pod on this machine.
// A pod keeps the variables that it has, since new ones would restart it.
func (f factory) build(record podRecord) ([]byte, entry, error) {
	pod := record.V1
	if links := pod.Spec.EnableServiceLinks; links != nil && !*links {
		record.Variables = nil
	} else if record.Variables == nil {
		record.Variables = f.variables(pod.Namespace)
	}
	record.Unplaced = ""
	value, err := record.encode()
	if err != nil {
		return nil, entry{}, err
	}
	listed, err := entryOf(record)
	if err = cmp.Or(err, f.checkReserved(pod.Name, listed.ports)); err != nil {
		return nil, entry{}, err
	}
	if err = kindPod.checkSize(pod.Name, value); err == nil && len(listed.text) >= maxList {
		err = errclass.Errorf(ErrInvalid, "cannot store pod %q: its manifest takes %d KiB, and a machine's whole list may take %d KiB; make it smaller", pod.Name, kib(len(listed.text)), kib(maxList))
	}
	if err != nil && len(record.Variables) > 1 {
		err = errclass.Errorf(ErrInvalid, "%w, or do without its %d service variables by enableServiceLinks: false", err, len(record.Variables))
	}
	return value, listed, err
}

func entryOf(record podRecord) (entry, error) {
	pod := record.V1
	text, err := manifests.ListEntry(withVariables(pod, record.Variables))
	return entry{string(text), countValues(text), pod.Name, pod.UID, cluster.Needs(&pod.Spec).Ports}, err
}

// checkReserved keeps a pod from getting the traffic of a Service's node port or peer port.
func (f factory) checkReserved(id string, wanted []cluster.HostPort) error {
	for _, service := range f.services {
		for i, port := range service.Object.Spec.Ports {
			for _, number := range []int32{port.NodePort, service.PeerPorts[i]} {
				if slices.ContainsFunc(wanted, cluster.HostPort{Port: number, Protocol: port.Protocol}.Overlaps) {
					return errclass.Errorf(ErrConflict, "cannot store pod %q: host port %d/%s is held on every machine by service %q; choose another", id, number, port.Protocol, service.Object.Name)
				}
			}
		}
	}
	return nil
}

// variables gives a Service's name as its host: the agent leads that to its cluster IP on that machine.
func (f factory) variables(namespace string) []corev1.EnvVar {
	env := []corev1.EnvVar{{Name: "SERVICE_HOST", Value: f.address}}
	for _, service := range f.services {
		if service.Object.Namespace != namespace {
			continue
		}
		for name, value := range servicevars.Of(service.Object.Name, service.Object.Name, service.Object.Spec.Ports) {
			env = append(env, corev1.EnvVar{Name: name, Value: value})
		}
	}
	return env
}

// withVariables puts them before each container's own, which win and may refer to them.
func withVariables(pod *corev1.Pod, variables []corev1.EnvVar) *corev1.Pod {
	pod = pod.DeepCopy()
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			own := containers[i].Env
			unused := func(variable corev1.EnvVar) bool {
				return slices.ContainsFunc(own, func(e corev1.EnvVar) bool { return e.Name == variable.Name }) &&
					!slices.ContainsFunc(own, func(e corev1.EnvVar) bool { return strings.Contains(e.Value, "$("+variable.Name+")") })
			}
			containers[i].Env = append(slices.DeleteFunc(slices.Clone(variables), unused), own...)
		}
	}
	return pod
}
