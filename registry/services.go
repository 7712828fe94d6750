package registry

import (
	"context"
	"encoding/json"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"

	"podagent/internal/cluster"
	"podagent/internal/common/errclass"
)

// ListServices returns the Services that match, by id.
func (r *Registry) ListServices(ctx context.Context, query Query) ([]Service, error) {
	v, err := r.load(ctx, under(cluster.ServicesPrefix))
	if err != nil {
		return nil, err
	}
	return sorted(v.services.rows, func(s Service) bool { return query.matches(s.Object.Labels) }), nil
}

// GetService returns one Service.
func (r *Registry) GetService(ctx context.Context, id string) (Service, error) {
	return fetch(ctx, r, kindService, cluster.ServicesPrefix, id, decodeService)
}

// CreateService allocates a Service's ports, and stores it with no endpoints.
func (r *Registry) CreateService(ctx context.Context, object *corev1.Service) (Service, error) {
	object = object.DeepCopy()
	stamp(&object.ObjectMeta)
	return r.changeService(ctx, object, func(t *txn, service *Service, stored keyValue, kvs []keyValue) error {
		if stored.exists() {
			if own, err := decodeService(stored); err == nil && t.maybeCommitted && own.Object.UID == object.UID {
				*service = own
				return nil
			}
			return kindService.exists(object.Name)
		}
		empty, err := json.Marshal(withoutNulls(Endpoints{ID: object.Name}))
		if err != nil {
			return err
		}
		t.put(cluster.EndpointsPrefix+object.Name, empty)
		return t.saveService(service, Service{Object: &corev1.Service{}}, stored, kvs)
	})
}

// UpdateService replaces a Service, whose ports keep what they were allocated.
func (r *Registry) UpdateService(ctx context.Context, object *corev1.Service) (Service, error) {
	return r.changeService(ctx, object, func(t *txn, service *Service, stored keyValue, kvs []keyValue) error {
		if !stored.exists() {
			return kindService.notFound(object.Name)
		}
		old, err := decodeService(stored)
		if err != nil {
			return err
		}
		if err := kindService.inherit(&service.Object.ObjectMeta, &old.Object.ObjectMeta); err != nil {
			return err
		}
		return t.saveService(service, old, stored, kvs)
	})
}

// changeService gives each attempt a copy of the object, and all that may hold a port.
func (r *Registry) changeService(ctx context.Context, object *corev1.Service, change func(*txn, *Service, keyValue, []keyValue) error) (Service, error) {
	switch err := kindService.check(object.Name); {
	case err != nil:
		return Service{}, err
	case object.Spec.ClusterIP == corev1.ClusterIPNone:
		return Service{}, errclass.Errorf(ErrInvalid, "cannot store service %q: a headless Service names pods' addresses, which other machines cannot reach; remove clusterIP: None", object.Name)
	case len(object.Spec.Ports) == 0:
		return Service{}, errclass.Errorf(ErrInvalid, "service %q needs a port", object.Name)
	}
	return transact(ctx, r, func(t *txn) (service Service, err error) {
		if err := t.take(r.services); err != nil {
			return service, err
		}
		kvs, err := t.read(under(cluster.ServicesPrefix), under(cluster.MachinesPrefix), one(peerCursorKey),
			under(cluster.ControllersPrefix), under(cluster.PendingPrefix), under(cluster.HostsPrefix))
		if err != nil {
			return service, err
		}
		// No Service may have taken a port since.
		t.guards = append(t.guards, clientv3.Compare(clientv3.ModRevision(cluster.ServicesPrefix), "<", t.revision+1).WithPrefix())
		service = Service{Object: object.DeepCopy()}
		service.Object.Status = corev1.ServiceStatus{}
		err = change(t, &service, find(kvs, cluster.ServicesPrefix+object.Name), kvs)
		return service, err
	})
}

func (t *txn) saveService(service *Service, old Service, stored keyValue, kvs []keyValue) error {
	used := t.portsInUse(kvs, service.Object.Name)
	if err := used.allocate(service, old); err != nil {
		return err
	}
	t.put(peerCursorKey, fmt.Append(nil, used.cursor))
	value, err := encodeService(*service)
	if err != nil {
		return err
	}
	return t.save(kindService, &service.Object.ResourceVersion, stored, value)
}

// DeleteService removes a Service and its endpoints.
func (r *Registry) DeleteService(ctx context.Context, id string) error {
	return r.remove(ctx, kindService, cluster.ServicesPrefix, id, func(t *txn, _ keyValue) { t.delete(cluster.EndpointsPrefix + id) })
}
