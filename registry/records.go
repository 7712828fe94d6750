package registry

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/cluster"
	"podagent/internal/common/errclass"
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

// decode reads a value, and asks whole whether it is all there.
func decode[T any](kv keyValue, whole func(*T) bool) (T, error) {
	var value T
	err := json.Unmarshal(kv.value, &value)
	if err == nil && whole != nil && !whole(&value) {
		err = errors.New("its member v1 is missing, incomplete or has another name")
	}
	if err != nil {
		return value, errclass.Errorf(ErrConflict, "cannot read %q in etcd (%w): mend it there, or delete the object", kv.key, err)
	}
	return value, nil
}

// id is the last segment of the key.
func (kv keyValue) id() string { return kv.key[strings.LastIndexByte(kv.key, '/')+1:] }

func version(revision int64) string { return strconv.FormatInt(revision, 10) }

func decodePod(kv keyValue) (podRecord, error) {
	record, err := decode(kv, func(p *podRecord) bool { return p.V1 != nil && p.V1.Name == kv.id() })
	if err != nil {
		return podRecord{}, err
	}
	record.V1.ResourceVersion = version(kv.revision)
	record.V1.Spec.NodeName, _ = machineOfPodKey(kv.key)
	return record, nil
}

func decodeController(kv keyValue) (*corev1.ReplicationController, error) {
	record, err := decode(kv, func(r *controllerRecord) bool {
		return r.V1 != nil && r.V1.Name == kv.id() && r.V1.Spec.Template != nil && r.V1.Spec.Replicas != nil
	})
	if err != nil {
		return nil, err
	}
	record.V1.ResourceVersion = version(kv.revision)
	return record.V1, nil
}

func decodeService(kv keyValue) (Service, error) {
	record, err := decode(kv, func(s *cluster.Service) bool {
		return s.V1 != nil && s.V1.Name == kv.id() && len(s.PeerPorts) > 0 && len(s.PeerPorts) == len(s.V1.Spec.Ports)
	})
	if err != nil {
		return Service{}, err
	}
	record.V1.ResourceVersion = version(kv.revision)
	return Service{record.V1, record.PeerPorts}, nil
}

func decodeEndpoints(kv keyValue) (Endpoints, error) {
	endpoints, err := decode[Endpoints](kv, nil)
	endpoints.ID = kv.id()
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
