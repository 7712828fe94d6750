package early

import (
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// The types here are for writing the shapes of 2014, where those for reading
// will not do: they take members that are never written, such as a status.

// HeaderOut is what every object has.
type HeaderOut struct {
	Kind              string            `json:"kind"`
	APIVersion        string            `json:"apiVersion"`
	ID                string            `json:"id"`
	UID               string            `json:"uid,omitempty"`
	Namespace         string            `json:"namespace,omitempty"`
	Labels            map[string]string `json:"labels,omitempty"`
	Annotations       map[string]string `json:"annotations,omitempty"`
	CreationTimestamp time.Time         `json:"creationTimestamp,omitzero"`
	ResourceVersion   uint64            `json:"resourceVersion,omitempty"`
}

// PodOut is a Pod.
type PodOut struct {
	HeaderOut
	DesiredState podStateOut `json:"desiredState"`
}

type podStateOut struct {
	Manifest ManifestOut `json:"manifest"`
	Host     string      `json:"host,omitempty"`
}

// ControllerOut is a ReplicationController.
type ControllerOut struct {
	HeaderOut
	DesiredState controllerStateOut `json:"desiredState"`
}

type controllerStateOut struct {
	Replicas        int32             `json:"replicas"`
	ReplicaSelector map[string]string `json:"replicaSelector"`
	PodTemplate     templateOut       `json:"podTemplate"`
}

type templateOut struct {
	DesiredState podStateOut       `json:"desiredState"`
	Labels       map[string]string `json:"labels,omitempty"`
	Annotations  map[string]string `json:"annotations,omitempty"`
}

// ServiceOut is a Service.
type ServiceOut struct {
	HeaderOut
	Port     int32  `json:"port"`
	Protocol string `json:"protocol"`
	// Selector is always written: without it, the labels would select.
	Selector      map[string]string  `json:"selector"`
	ContainerPort intstr.IntOrString `json:"containerPort,omitzero"`
}

// ManifestOut is a ContainerManifest.
type ManifestOut struct {
	Version       string            `json:"version"`
	ID            string            `json:"id,omitempty"`
	UUID          string            `json:"uuid,omitempty"`
	Labels        map[string]string `json:"labels,omitempty"`
	RestartPolicy restartPolicy     `json:"restartPolicy,omitzero"`
	Volumes       []volumeOut       `json:"volumes,omitempty"`
	Containers    []containerOut    `json:"containers"`
}

type volumeOut struct {
	Name   string `json:"name"`
	Source struct {
		HostDir  *hostDir  `json:"hostDir,omitempty"`
		EmptyDir *struct{} `json:"emptyDir,omitempty"`
	} `json:"source,omitzero"`
}

type containerOut struct {
	Name            string        `json:"name"`
	Image           string        `json:"image"`
	ImagePullPolicy string        `json:"imagePullPolicy,omitempty"`
	Command         []string      `json:"command,omitempty"`
	WorkingDir      string        `json:"workingDir,omitempty"`
	Ports           []port        `json:"ports,omitempty"`
	Env             []envVar      `json:"env,omitempty"`
	Memory          int64         `json:"memory,omitempty"`
	CPU             int64         `json:"cpu,omitempty"`
	VolumeMounts    []volumeMount `json:"volumeMounts,omitempty"`
	LivenessProbe   actionOut     `json:"livenessProbe,omitzero"`
	Lifecycle       lifecycleOut  `json:"lifecycle,omitzero"`
	Privileged      bool          `json:"privileged,omitempty"`
}

type lifecycleOut struct {
	PostStart actionOut `json:"postStart,omitzero"`
	PreStop   actionOut `json:"preStop,omitzero"`
}

// actionOut is a probe or a hook.
type actionOut struct {
	InitialDelaySeconds int32      `json:"initialDelaySeconds,omitempty"`
	HTTPGet             *httpGet   `json:"httpGet,omitempty"`
	TCPSocket           *tcpSocket `json:"tcpSocket,omitempty"`
	Exec                *exec      `json:"exec,omitempty"`
}
