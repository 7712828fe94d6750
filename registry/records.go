package registry

import (
	"cmp"
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podagent/internal/cluster"
	"podagent/internal/errclass"
	"podagent/manifests"
)

// etcd takes requests of 1.5 MiB, and one holds a list, the pods that join it, and keys.
const (
	maxList   = 1280 << 10
	maxObject = 200 << 10
)

// maxValues is the most keys and values that manifests.Parse reads of one list.
const maxValues = 250_000

// podRecord is what is read back of a stored pod. The value has the members of 2014 too.
type podRecord struct {
	V1         *corev1.Pod `json:"v1"`
	Controller string      `json:"controller,omitempty"`
	// ControllerRevision is that of the controller when it made the pod. See releasedPrefix.
	ControllerRevision int64  `json:"controllerRevision,omitempty"`
	Unplaced           string `json:"unplaced,omitempty"`
	// Variables are the service variables as of its placement.
	Variables []corev1.EnvVar `json:"variables,omitempty"`
}

type controllerRecord struct {
	V1 *corev1.ReplicationController `json:"v1"`
}

func (p podRecord) encode() ([]byte, error) {
	p.V1 = new(*p.V1)
	p.V1.ResourceVersion = ""
	return json.Marshal(struct {
		manifests.EarlyPod
		podRecord
	}{manifests.PodToEarly(p.V1), p})
}

func encodeController(controller *corev1.ReplicationController) ([]byte, error) {
	controller = new(*controller)
	controller.ResourceVersion = ""
	return json.Marshal(struct {
		manifests.EarlyController
		controllerRecord
	}{manifests.ControllerToEarly(controller), controllerRecord{controller}})
}

func encodeService(service Service) ([]byte, error) {
	object := *service.Object
	object.ResourceVersion = ""
	return json.Marshal(struct {
		manifests.EarlyService
		cluster.Service
	}{manifests.ServiceToEarly(&object), cluster.Service{V1: &object, PeerPorts: service.PeerPorts}})
}

func (k kind) checkSize(id string, value []byte) error {
	if len(value) > maxObject {
		return errclass.Errorf(ErrInvalid, "cannot store %s %q: it takes %d KiB in etcd, and the limit is %d KiB; make it smaller", k, id, kib(len(value)), kib(maxObject))
	}
	return nil
}

func kib(bytes int) int { return (bytes + 1023) >> 10 }

// decode reads a value, and asks whole whether it is all there.
func decode[T any](c cell, whole func(*T) bool) (T, error) {
	var value T
	err := json.Unmarshal(c.value, &value)
	if err == nil && whole != nil && !whole(&value) {
		err = errors.New("its member v1 is missing, incomplete or has another name")
	}
	if err != nil {
		return value, errclass.Errorf(ErrConflict, "cannot read %q in etcd (%w): mend it there, or delete the object", c.key, err)
	}
	return value, nil
}

// id is the last segment of the key.
func (c cell) id() string { return c.key[strings.LastIndexByte(c.key, '/')+1:] }

func version(revision int64) string { return strconv.FormatInt(revision, 10) }

func decodePod(c cell) (podRecord, error) {
	record, err := decode(c, func(p *podRecord) bool { return p.V1 != nil && p.V1.Name == c.id() })
	if err != nil {
		return podRecord{}, err
	}
	record.V1.ResourceVersion = version(c.revision)
	record.V1.Spec.NodeName, _ = machineOfPodKey(c.key)
	return record, nil
}

func decodeController(c cell) (*corev1.ReplicationController, error) {
	record, err := decode(c, func(r *controllerRecord) bool {
		return r.V1 != nil && r.V1.Name == c.id() && r.V1.Spec.Template != nil && r.V1.Spec.Replicas != nil
	})
	if err != nil {
		return nil, err
	}
	record.V1.ResourceVersion = version(c.revision)
	return record.V1, nil
}

func decodeService(c cell) (Service, error) {
	record, err := decode(c, func(s *cluster.Service) bool {
		return s.V1 != nil && s.V1.Name == c.id() && len(s.PeerPorts) > 0 && len(s.PeerPorts) == len(s.V1.Spec.Ports)
	})
	if err != nil {
		return Service{}, err
	}
	record.V1.ResourceVersion = version(c.revision)
	return Service{record.V1, record.PeerPorts}, nil
}

func decodeEndpoints(c cell) (Endpoints, error) {
	endpoints, err := decode[Endpoints](c, nil)
	endpoints.ID = c.id()
	return withoutNulls(endpoints), err
}

// podKey is the key of a pod on the machine, or of a pending one if that is empty.
func podKey(machine, id string) string {
	if machine == "" {
		return cluster.PendingPrefix + id
	}
	return cluster.PodKey(machine, id)
}

func machineOfPodKey(key string) (machine string, isPod bool) {
	rest, placed := strings.CutPrefix(key, cluster.HostsPrefix)
	if !placed {
		return "", strings.HasPrefix(key, cluster.PendingPrefix)
	}
	machine, rest, _ = strings.Cut(rest, "/")
	return machine, strings.HasPrefix(rest, "pods/")
}

// stamp gives a new object its identity.
func stamp(meta *metav1.ObjectMeta) {
	meta.UID = cmp.Or(meta.UID, types.UID(uuid.NewString()))
	meta.CreationTimestamp, meta.ResourceVersion = metav1.Now().Rfc3339Copy(), ""
}

// inherit gives an edited object the identity of the stored one.
func (k kind) inherit(edited, stored *metav1.ObjectMeta) error {
	switch {
	case edited.UID != "" && edited.UID != stored.UID:
		return k.otherUID(stored.Name, stored.UID, edited.UID)
	case edited.Namespace != stored.Namespace:
		return errclass.Errorf(ErrInvalid, "cannot move %s %q from namespace %q to %q: delete it and create it again", k, stored.Name, stored.Namespace, edited.Namespace)
	}
	edited.UID, edited.CreationTimestamp = stored.UID, stored.CreationTimestamp
	return nil
}

func (k kind) otherUID(id string, has, wanted types.UID) error {
	return errclass.Errorf(ErrConflict, "%s %q has UID %q, not %.64q: get it again", k, id, has, wanted)
}

// checkVersion refuses an edit of another version than the stored one. If the
// edit is already there after an unsure commit, that commit made the difference.
func (t *txn) checkVersion(k kind, wanted string, stored cell, same bool) error {
	if wanted == "" || wanted == version(stored.revision) || same && t.unsure {
		return nil
	}
	return k.changed(stored.id())
}
