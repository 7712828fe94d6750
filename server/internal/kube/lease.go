package kube

import (
	"net/http"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podagent/internal/kinds"
)

var leases = &resource{GroupVersionKind: coordinationv1.SchemeGroupVersion.WithKind("Lease"), Plural: "leases"}

// getLease serves the node's lease alone, without which "kubectl describe node"
// shows an error. An agent that answers has just shown that it lives.
func (v *View) getLease(r *request) error {
	node, err := v.find(kinds.Node, "", r.name)
	if err != nil || r.namespace != corev1.NamespaceNodeLease {
		return apierrors.NewNotFound(leases.GroupResource(), r.name)
	}
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: r.name, Namespace: r.namespace, CreationTimestamp: node.Value.GetCreationTimestamp()},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &r.name, RenewTime: new(metav1.NowMicro())},
	}
	lease.SetGroupVersionKind(leases.GroupVersionKind)
	return sendJSON(r.reply, http.StatusOK, lease)
}
