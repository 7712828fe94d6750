package server

import (
	"net/http"

	corev1 "k8s.io/api/core/v1"
)

func (a *api) listEvents(c *call) error {
	namespace, pod := c.query.Get("namespace"), c.query.Get("pod")
	list := corev1.EventList{TypeMeta: v1Kind("EventList"), Items: []corev1.Event{}}
	for _, event := range a.agent.Events() {
		about := event.InvolvedObject
		if (namespace == "" || about.Namespace == namespace) && (pod == "" || about.Kind == "Pod" && about.Name == pod) {
			list.Items = append(list.Items, event)
		}
	}
	return c.reply.SendJSON(http.StatusOK, &list)
}
