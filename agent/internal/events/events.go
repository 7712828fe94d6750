// Package events keeps the most recent things that happened, and logs them.
package events

import (
	"cmp"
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
	"podagent/agent/internal/reason"
	"podagent/internal/common/safetext"
	"podagent/manifests"
)

const (
	capacity       = 1000
	longestMessage = 1024
)

// Recorder holds events in memory. Repeats are counted, not stored again.
type Recorder struct {
	host   string
	notify func()

	mu      sync.Mutex
	serial  int64
	entries []*entry // least recently seen first
}

type entry struct {
	occurrence
	serial      int64
	count       int32
	first, last time.Time
}

type occurrence struct {
	Subject
	eventType string
	reason    reason.Reason
	message   string
}

// NewRecorder returns a recorder for the named machine. Each event calls notify, which must not block.
func NewRecorder(host string, notify func()) *Recorder {
	return &Recorder{host: host, notify: notify, serial: time.Now().UnixNano()}
}

// Subject is what events are about: the machine, an object or a container.
type Subject struct {
	recorder *Recorder
	// object is zero for the machine.
	object    manifests.Key
	uid       types.UID
	container string
}

// Node is the subject for events of the machine and its sources.
func (r *Recorder) Node() Subject { return Subject{recorder: r} }

// Pod is the subject for a pod's events.
func (r *Recorder) Pod(pod container.PodIdentity) Subject {
	return Subject{recorder: r, object: manifests.Key{Kind: manifests.KindPod, Namespace: pod.Namespace, Name: pod.Name}, uid: pod.UID}
}

// Object is the subject for the events of a workload or a Service.
func (r *Recorder) Object(key manifests.Key) Subject {
	return Subject{recorder: r, object: key}
}

// Container narrows a pod's subject. An empty name leaves it as it is.
func (s Subject) Container(name string) Subject {
	s.container = name
	return s
}

// Normalf records something that went as intended.
func (s Subject) Normalf(why reason.Reason, format string, args ...any) {
	s.record(corev1.EventTypeNormal, why, fmt.Sprintf(format, args...))
}

// Warningf records something that a person may need to act on.
func (s Subject) Warningf(why reason.Reason, format string, args ...any) {
	s.record(corev1.EventTypeWarning, why, fmt.Sprintf(format, args...))
}

func (s Subject) record(eventType string, why reason.Reason, message string) {
	why = why.In(reason.Events)
	if len(message) > longestMessage {
		message = strings.ToValidUTF8(message[:longestMessage], "") + "..."
	}
	count := s.recorder.add(occurrence{s, eventType, why, message})
	// Logging only powers of two keeps a lasting fault from filling the disk.
	if count&(count-1) != 0 {
		return
	}
	line := string(why) + ": " + message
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
	r.notify()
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
	if key := e.object; key.Name != "" {
		about = corev1.ObjectReference{APIVersion: key.Kind.APIVersion(), Kind: string(key.Kind), Namespace: key.Namespace, Name: key.Name, UID: e.uid}
		namespace = cmp.Or(key.Namespace, namespace)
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
		Reason:         string(e.reason),
		Message:        e.message,
		Count:          e.count,
		FirstTimestamp: metav1.NewTime(e.first),
		LastTimestamp:  metav1.NewTime(e.last),
		Source:         corev1.EventSource{Component: "podagent", Host: host},
	}
}
