// Package early holds the manifest formats of 2014 and converts them to v1.
package early

import (
	"k8s.io/apimachinery/pkg/util/intstr"

	"podagent/internal/parse/decode"
)

// Pod is a v1beta1 or v1beta2 Pod.
type Pod struct {
	Header
	UID          string        `json:"uid"`
	DesiredState podState      `json:"desiredState"`
	CurrentState decode.Unread `json:"currentState"`
}

type podState struct {
	Manifest Manifest `json:"manifest"`
	Host     string   `json:"host"`

	Status decode.Unread `json:"status"`
	HostIP decode.Unread `json:"hostIP"`
	PodIP  decode.Unread `json:"podIP"`
	Info   decode.Unread `json:"info"`
}

// Manifest is a ContainerManifest, or a bare pod spec, which lacks only the
// version and the names.
type Manifest struct {
	Kind          string        `json:"kind"`
	APIVersion    string        `json:"apiVersion"`
	Version       string        `json:"version"`
	ID            string        `json:"id"`
	UUID          string        `json:"uuid"`
	RestartPolicy restartPolicy `json:"restartPolicy"`
	Volumes       []volume      `json:"volumes"`
	Containers    []container   `json:"containers"`
	// Labels is the registry's addition, by which Services find a machine's pods.
	Labels map[string]string `json:"labels"`
}

type restartPolicy struct {
	decode.Choice
	Always    *struct{} `json:"always,omitempty"`
	OnFailure *struct{} `json:"onFailure,omitempty"`
	Never     *struct{} `json:"never,omitempty"`
}

type volume struct {
	decode.Choice
	Name   string       `json:"name"`
	Source volumeSource `json:"source"`
}

type volumeSource struct {
	decode.Choice
	HostDir        *hostDir        `json:"hostDir"`
	EmptyDir       *struct{}       `json:"emptyDir"`
	PersistentDisk *persistentDisk `json:"persistentDisk"`
}

type hostDir struct {
	Path string `json:"path"`
}

type persistentDisk struct {
	PDName    decode.Unread `json:"pdName"`
	FSType    decode.Unread `json:"fsType"`
	Partition decode.Unread `json:"partition"`
	ReadOnly  decode.Unread `json:"readOnly"`
}

type container struct {
	Name            string        `json:"name"`
	Image           string        `json:"image"`
	ImagePullPolicy string        `json:"imagePullPolicy"`
	Command         decode.Words  `json:"command"`
	WorkingDir      string        `json:"workingDir"`
	Ports           []port        `json:"ports"`
	Env             []envVar      `json:"env"`
	Memory          int64         `json:"memory"`
	CPU             int64         `json:"cpu"`
	VolumeMounts    []volumeMount `json:"volumeMounts"`
	LivenessProbe   *probe        `json:"livenessProbe"`
	Lifecycle       *lifecycle    `json:"lifecycle"`
	Privileged      bool          `json:"privileged"`
}

type port struct {
	Name          string `json:"name,omitempty"`
	ContainerPort int32  `json:"containerPort"`
	HostPort      int32  `json:"hostPort,omitempty"`
	Protocol      string `json:"protocol,omitempty"`
	HostIP        string `json:"hostIP,omitempty"`
}

type envVar struct {
	Name  string  `json:"name"`
	Key   *string `json:"key,omitempty"`
	Value string  `json:"value"`
}

type volumeMount struct {
	Name      string  `json:"name"`
	MountPath string  `json:"mountPath"`
	Path      *string `json:"path,omitempty"`
	ReadOnly  bool    `json:"readOnly,omitempty"`
	MountType string  `json:"mountType,omitempty"`
}

type probe struct {
	InitialDelaySeconds int32         `json:"initialDelaySeconds"`
	HTTPGet             *httpGet      `json:"httpGet"`
	TCPSocket           *tcpSocket    `json:"tcpSocket"`
	Exec                *exec         `json:"exec"`
	Type                decode.Unread `json:"type"`
	Enabled             decode.Unread `json:"enabled"`
}

type lifecycle struct {
	PostStart *hook `json:"postStart"`
	PreStop   *hook `json:"preStop"`
}

type hook struct {
	Exec    *exec    `json:"exec"`
	HTTPGet *httpGet `json:"httpGet"`
}

type httpGet struct {
	Path string             `json:"path"`
	Host string             `json:"host"`
	Port intstr.IntOrString `json:"port"`
}

type tcpSocket struct {
	Port intstr.IntOrString `json:"port"`
}

type exec struct {
	Command decode.Words `json:"command"`
}
