// Package events keeps the most recent things that happened, and logs them.
package events

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/golang/glog"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/agent/internal/podspec"
	"podagent/internal/safetext"
	"podagent/manifests"
)

const (
	capacity       = 1000
	longestMessage = 1024
)

// Recorder holds events in memory. Repeats are counted, not stored again.
type Recorder struct {
	host string

	mu      sync.Mutex
	serial  int64
	entries []*entry // least recently seen first
	notify  func()
}

type entry struct {
	occurrence
	serial      int64
	count       int32
	first, last time.Time
}

// object is zero for the machine.
type object struct {
	manifests.Key
	uid types.UID
}

type occurrence struct {
	object
	container       string
	eventType       string
	reason, message string
}

// NewRecorder returns a recorder for the named machine.
func NewRecorder(host string) *Recorder {
	return &Recorder{host: host, serial: time.Now().UnixNano()}
}

// Notify has each later event call notify, which must not block.
func (r *Recorder) Notify(notify func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notify = notify
}

// Subject is what events are about: the machine, an object or a container.
type Subject struct {
	recorder  *Recorder
	object    object
	container string
}

// Node is the subject for events of the machine and its sources.
func (r *Recorder) Node() Subject { return Subject{recorder: r} }

// Pod is the subject for a pod's events. A gateway's are its Service's.
func (r *Recorder) Pod(pod container.PodIdentity) Subject {
	if service, isGateway := podspec.ServiceOf(pod.Name); isGateway {
		return r.Object(manifests.Key{Kind: manifests.KindService, Namespace: pod.Namespace, Name: service})
	}
	return Subject{recorder: r, object: object{manifests.Key{Kind: manifests.KindPod, Namespace: pod.Namespace, Name: pod.Name}, pod.UID}}
}

// Object is the subject for the events of a workload or a Service.
func (r *Recorder) Object(key manifests.Key) Subject {
	return Subject{recorder: r, object: object{Key: key}}
}

// Container narrows a pod's subject. An empty name leaves it as it is.
func (s Subject) Container(name string) Subject {
	s.container = name
	return s
}

// Normalf records something that went as intended.
func (s Subject) Normalf(reason, format string, args ...any) {
	s.record(corev1.EventTypeNormal, reason, fmt.Sprintf(format, args...))
}

// Warningf records something that a person may need to act on.
func (s Subject) Warningf(reason, format string, args ...any) {
	s.record(corev1.EventTypeWarning, reason, fmt.Sprintf(format, args...))
}

func (s Subject) record(eventType, reason, message string) {
	if len(message) > longestMessage {
		message = strings.ToValidUTF8(message[:longestMessage], "") + "..."
	}
	count := s.recorder.add(occurrence{s.object, s.container, eventType, reason, message})
	// Logging only powers of two keeps a lasting fault from filling the disk.
	if count&(count-1) != 0 {
		return
	}
	line := reason + ": " + message
	if s.object.Name != "" {
		line = strings.TrimSpace(s.object.String()+" "+s.container) + ": " + line
	}
	if count > 1 {
		line += fmt.Sprintf(" (%d times)", count)
	}
	const caller = 2
	if eventType == corev1.EventTypeWarning {
		glog.WarningDepth(caller, safetext.Line(line))
	} else {
		glog.InfoDepth(caller, safetext.Line(line))
	}
}

func (r *Recorder) add(what occurrence) int32 {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	r.serial++
	current := &entry{occurrence: what, serial: r.serial, first: now}
	if i := slices.IndexFunc(r.entries, func(e *entry) bool { return e.occurrence == what }); i >= 0 {
		current = r.entries[i]
		r.entries = slices.Delete(r.entries, i, i+1)
	} else if len(r.entries) == capacity {
		r.entries = slices.Delete(r.entries, 0, 1)
	}
	current.count++
	current.last = now
	r.entries = append(r.entries, current)
	if r.notify != nil {
		r.notify()
	}
	return current.count
}

// List returns the events, least recently seen first.
func (r *Recorder) List() []corev1.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	list := make([]corev1.Event, len(r.entries))
	for i, e := range r.entries {
		list[i] = e.event(r.host)
	}
	return list
}

func (e *entry) event(host string) corev1.Event {
	about := corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: host}
	namespace := metav1.NamespaceDefault
	if e.Name != "" {
		about = corev1.ObjectReference{APIVersion: e.Kind.APIVersion(), Kind: string(e.Kind), Namespace: e.Namespace, Name: e.Name, UID: e.uid}
		namespace = e.Namespace
	}
	if e.container != "" {
		about.FieldPath = "spec.containers{" + e.container + "}"
	}
	return corev1.Event{
		ObjectMeta: metav1.ObjectMeta{
			Name:              fmt.Sprintf("%s.%x", about.Name, e.serial),
			Namespace:         namespace,
			CreationTimestamp: metav1.NewTime(e.first),
		},
		InvolvedObject: about,
		Type:           e.eventType,
		Reason:         e.reason,
		Message:        e.message,
		Count:          e.count,
		FirstTimestamp: metav1.NewTime(e.first),
		LastTimestamp:  metav1.NewTime(e.last),
		Source:         corev1.EventSource{Component: "podagent", Host: host},
	}
}
