package registry

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"podagent/internal/cluster"
	"podagent/internal/common/errclass"
)

// CreatePod stores a pod on the machine that Spec.NodeName names, or as pending.
func (r *Registry) CreatePod(ctx context.Context, pod *corev1.Pod) (Pod, error) {
	return r.create(ctx, podRecord{V1: pod.DeepCopy()}, nil)
}

// CreateReplica makes a pod from the template of a controller, which must be
// the stored version. The pod is pending unless the template names a machine.
func (r *Registry) CreateReplica(ctx context.Context, controller *corev1.ReplicationController) (Pod, error) {
	if err := checkController(controller); err != nil {
		return Pod{}, err
	}
	const suffix, maxID = 5, 253
	stem := strings.TrimRight(controller.Name[:min(len(controller.Name), maxID-suffix-1)], ".")
	for {
		template := controller.Spec.Template.DeepCopy()
		pod, err := r.create(ctx, podRecord{Controller: controller.Name, V1: &corev1.Pod{
			TypeMeta: metav1.TypeMeta{Kind: "Pod", APIVersion: "v1"},
			ObjectMeta: metav1.ObjectMeta{
				Name: stem + "-" + rand.String(suffix), Namespace: controller.Namespace,
				Labels: template.Labels, Annotations: template.Annotations,
			},
			Spec: template.Spec,
		}}, controller)
		if !errors.Is(err, ErrAlreadyExists) {
			return pod, err
		}
	}
}

func (r *Registry) create(ctx context.Context, record podRecord, owner *corev1.ReplicationController) (Pod, error) {
	id, machine := record.V1.Name, record.V1.Spec.NodeName
	if err := kindPod.check(id); err != nil {
		return Pod{}, err
	}
	stamp(&record.V1.ObjectMeta)
	record.V1.Status = corev1.PodStatus{}
	reads := []clientv3.Op{one(cluster.IndexPrefix + id)}
	if machine != "" {
		reads = append(reads, factoryReads(machine)...)
	}
	if owner != nil {
		reads = append(reads, one(cluster.ControllersPrefix+owner.Name))
	}
	return transact(ctx, r, func(t *txn) (Pod, error) {
		l, kvs, err := t.openListIfAny(machine, reads...)
		if err != nil {
			return Pod{}, err
		}
		index := find(kvs, cluster.IndexPrefix+id)
		if index.exists() {
			return t.ownPod(record.V1)
		}
		v := t.view(kvs)
		if owner != nil {
			if now := v.controllers.rows[owner.Name]; now == nil || now.ResourceVersion != owner.ResourceVersion {
				return Pod{}, errclass.Errorf(ErrConflict, "cannot make a pod for controller %q: it has changed or is gone", owner.Name)
			}
			stored := find(kvs, cluster.ControllersPrefix+owner.Name)
			t.unchanged(stored)
			record.ControllerRevision = stored.revision
		}
		value, err := enlist(record, l, v, false)
		if err != nil {
			return Pod{}, err
		}
		if l != nil {
			l.save(t)
		}
		t.unchanged(index)
		t.put(index.key, []byte(machine))
		t.put(podKey(machine, id), value)
		if err := t.commit(); err != nil {
			return Pod{}, err
		}
		record.V1.ResourceVersion = version(t.revision)
		return v.pod(record), nil
	})
}

// ownPod returns the pod that has taken an id, if a commit with no answer put it there.
func (t *txn) ownPod(wanted *corev1.Pod) (Pod, error) {
	if t.maybeCommitted {
		pod, err := t.getPod(wanted.Name)
		if err != nil && !errors.Is(err, ErrNotFound) && !errors.Is(err, ErrConflict) {
			return Pod{}, err
		}
		if err == nil && pod.Object.UID == wanted.UID {
			return pod, nil
		}
	}
	return Pod{}, kindPod.exists(wanted.Name)
}

// enlist puts the pod in the list, unless that is nil, and returns the value for its own key.
func enlist(record podRecord, l *list, v *view, replace bool) ([]byte, error) {
	if l == nil {
		value, err := record.encode()
		return value, cmp.Or(err, kindPod.checkSize(record.V1.Name, value))
	}
	value, added, err := v.factory(l.machine).build(record)
	if err != nil {
		return nil, err
	}
	return value, l.set(added, replace)
}

// UpdatePod replaces what a pod declares. It keeps its machine, UID, controller
// and service variables; a pending pod that names a machine is placed there.
func (r *Registry) UpdatePod(ctx context.Context, pod *corev1.Pod) (Pod, error) {
	return transact(ctx, r, func(t *txn) (Pod, error) { return t.updatePod(pod.DeepCopy()) })
}

func (t *txn) updatePod(pod *corev1.Pod) (Pod, error) {
	index, err := t.existing(kindPod, cluster.IndexPrefix, pod.Name)
	if err != nil {
		return Pod{}, err
	}
	was := string(index.value)
	machine := cmp.Or(was, pod.Spec.NodeName)
	if pod.Spec.NodeName != "" && pod.Spec.NodeName != machine {
		return Pod{}, errclass.Errorf(ErrInvalid, "cannot move pod %q from %s to %.64q: delete it and create it again", pod.Name, was, pod.Spec.NodeName)
	}
	l, kvs, err := t.openListIfAny(machine, append(podReads(index), factoryReads(machine)...)...)
	if err != nil {
		return Pod{}, err
	}
	stored, record, err := recordIn(kvs, index)
	if err != nil {
		return Pod{}, err
	}
	if err := kindPod.inherit(&pod.ObjectMeta, &record.V1.ObjectMeta); err != nil {
		return Pod{}, err
	}
	pod.Spec.NodeName, pod.Status, record.V1 = machine, corev1.PodStatus{}, pod
	if machine != "" {
		record.Unplaced = ""
	}
	v, err := t.podView(record, kvs)
	if err != nil {
		return Pod{}, err
	}
	value, err := enlist(record, l, v, was != "")
	same := bytes.Equal(value, stored.value)
	if err := cmp.Or(t.checkVersion(kindPod, pod.ResourceVersion, stored, same), err); err != nil {
		return Pod{}, err
	}
	t.unchanged(stored)
	if l != nil {
		l.save(t)
	}
	if machine != was {
		t.place(pod.Name, machine, value)
	} else if !same {
		t.put(stored.key, value)
	}
	if err := t.commit(); err != nil {
		return Pod{}, err
	}
	if pod.ResourceVersion = version(t.revision); same {
		pod.ResourceVersion = version(stored.revision)
	}
	return v.pod(record), nil
}
