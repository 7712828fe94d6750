package server

import (
	"cmp"
	"net/http"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent"
	"podagent/internal/httpapi/access"
	"podagent/internal/httpapi/serving"
)

// call is one request and its reply.
type call struct {
	request *http.Request
	reply   *serving.Reply
	vars    map[string]string
	caller  access.Caller
	query   query
	body    []byte
}

// podRef names a pod as a request does.
type podRef struct {
	// namespace, when not empty, must be the pod's even if name is a full name.
	namespace string
	name      string
	// uid, when not empty, must be the pod's.
	uid string
}

func (c *call) podInPath() podRef {
	return podRef{namespace: c.vars["namespace"], name: c.vars["pod"], uid: c.vars["uuid"]}
}

func (a *api) findPod(c *call, ref podRef) (*agent.Pod, error) {
	namespace := cmp.Or(ref.namespace, c.query.Get("podNamespace"), corev1.NamespaceDefault)
	pod, found := a.agent.FindPod(namespace, ref.name)
	if !found || ref.namespace != "" && pod.Namespace != ref.namespace {
		return nil, serving.Errorf(http.StatusNotFound, "no pod %q in namespace %q", ref.name, namespace)
	}
	if ref.uid != "" && string(pod.UID) != ref.uid {
		return nil, serving.Errorf(http.StatusNotFound, "no pod %q with UUID %q", ref.name, ref.uid)
	}
	return pod, nil
}

// findPodOfContainer reads two segments before the container both as pod and UUID
// and as namespace and pod.
func (a *api) findPodOfContainer(c *call) (*agent.Pod, error) {
	first, second := c.vars["first"], c.vars["second"]
	if first == "" {
		return a.findPod(c, c.podInPath())
	}
	byUID, uidErr := a.findPod(c, podRef{name: first, uid: second})
	byNamespace, namespaceErr := a.findPod(c, podRef{namespace: first, name: second})
	switch {
	case uidErr != nil && namespaceErr != nil:
		return nil, serving.Errorf(http.StatusNotFound, "no pod %q in namespace %q, and no pod %q with UUID %q", second, first, first, second)
	case uidErr != nil:
		return byNamespace, nil
	case namespaceErr != nil || byUID.PodIdentity == byNamespace.PodIdentity:
		return byUID, nil
	}
	return nil, serving.Errorf(http.StatusConflict, "the path fits both %s and %s: give {namespace}/{pod}/{uuid}/{container}", byUID.FullName(), byNamespace.FullName())
}
