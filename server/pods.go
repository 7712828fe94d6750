package server

import (
	"context"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podagent/agent"
	"podagent/internal/httpapi/access"
	"podagent/internal/httpapi/podview"
)

func v1Kind(kind string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "v1", Kind: kind} }

func (a *api) listPods(c *call) error {
	namespace := c.query.Get("namespace")
	pods := slices.DeleteFunc(slices.Clone(a.agent.Pods()), func(pod *agent.Pod) bool { return namespace != "" && pod.Namespace != namespace })
	list := corev1.PodList{TypeMeta: v1Kind("PodList"), Items: make([]corev1.Pod, len(pods))}
	for i, pod := range pods {
		list.Items[i] = showPod(pod, c.caller)
	}
	return c.reply.SendJSON(http.StatusOK, &list)
}

func (a *api) getPod(c *call) error {
	pod, err := a.findPod(c, c.podInPath())
	if err != nil {
		return err
	}
	shown := showPod(pod, c.caller)
	return c.reply.SendJSON(http.StatusOK, &shown)
}

func showPod(pod *agent.Pod, caller access.Caller) corev1.Pod {
	shown := *pod.Object
	if caller.Level < access.Admin {
		shown = podview.Redact(pod.Object)
	}
	shown.TypeMeta = v1Kind("Pod")
	return shown
}

func (a *api) deletePod(c *call) error {
	return a.write(c, false, func(ctx context.Context) (agent.Outcome, error) {
		return a.agent.DeletePod(ctx, c.vars["namespace"], c.vars["pod"])
	})
}

func (a *api) restartPod(c *call) error {
	var pull bool
	if err := c.query.boolean("pull", &pull); err != nil {
		return err
	}
	return a.write(c, false, func(ctx context.Context) (agent.Outcome, error) {
		return a.agent.RestartPod(ctx, c.vars["namespace"], c.vars["pod"], pull)
	})
}
