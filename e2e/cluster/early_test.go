//go:build e2e

package cluster

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"

	"podagent/internal/testkit"
)

var imageField = regexp.MustCompile(`("image": *")[^"]+`)

// published returns a manifest of the corpus with its image swapped, or standIn if there is no corpus.
func (r *rig) published(name, image, standIn string) string {
	r.Helper()
	paths := testkit.Corpus(r, "2014/"+name)
	if paths == nil {
		return standIn
	}
	content, err := os.ReadFile(paths[0])
	r.must(err)
	return imageField.ReplaceAllString(string(content), "${1}"+image)
}

// earlyTemplate returns the members that a pod and a controller's template share.
func earlyTemplate(label, image string, port, hostPort int) string {
	return fmt.Sprintf(`"labels": {"name": %q}, "desiredState": {"manifest": {"version": "v1beta1",
		"containers": [{"name": "main", "image": %q, "ports": [{"containerPort": %d, "hostPort": %d}]}]}}`, label, image, port, hostPort)
}

func earlyPod(id, label, image string, port, hostPort int) string {
	return fmt.Sprintf(`{"kind": "Pod", "apiVersion": "v1beta1", "id": %q, %s}`, id, earlyTemplate(label, image, port, hostPort))
}

func earlyController(id, label string, replicas, hostPort int) string {
	return fmt.Sprintf(`{"kind": "ReplicationController", "apiVersion": "v1beta1", "id": %q,
		"desiredState": {"replicas": %d, "replicaSelector": {"name": %q}, "podTemplate": {%s}}}`,
		id, replicas, label, earlyTemplate(label, webImage, 80, hostPort))
}

// earlyObjects removes all that it makes.
func (r *rig) earlyObjects() {
	r.post(servicesPath, r.published("api-service.json", "",
		`{"kind": "Service", "apiVersion": "v1beta1", "id": "example", "port": 8000, "selector": {"name": "nginx"}}`))
	r.post(controllersPath, r.published("api-controller.json", webImage, earlyController("nginxController", "nginx", 2, 8080)))
	r.post(podsPath, r.published("api-pod-october.json", webImage, earlyPod("php", "foo", webImage, 80, 8080)))
	r.post(podsPath, r.published("guestbook-redis-master-pod.json", redisImage, earlyPod("redis-master-2", "redis-master", redisImage, 6379, 6379)))
	nginx, php, redis := r.awaitReady("name=nginx", 2), r.awaitReady("name=foo", 1), r.awaitReady("name=redis-master", 1)
	r.awaitHostPorts(8080, append(php, nginx...))
	r.awaitHostPorts(6379, redis)
	r.awaitServicePort(nginx)

	r.post(podsPath, earlyPod("fourth", "fourth", webImage, 80, 8080))
	r.eventually("a fourth pod on port 8080 says why it waits", func() error {
		fourth, err := read[pod](r.api, podsPath+"/fourth")
		if state := fourth.CurrentState; err == nil && (state.Status != "Waiting" || state.Host != "" || !strings.Contains(state.Message, "8080")) {
			return fmt.Errorf("%+v", fourth)
		}
		return err
	})
	r.remove(podsPath + "/php")
	r.post(controllersPath, r.published("guestbook-frontend-controller.json", webImage, earlyController("frontendController", "frontend", 3, 8000)))
	r.awaitHostPorts(8080, r.awaitReady("name=fourth", 1))

	// These take the Service's port on every machine, and pods reach it all the same.
	r.awaitHostPorts(8000, r.awaitReady("name=frontend", 3))
	agent := r.machine(php[0].host()).agent
	r.eventually("a pod reaches the Service that has lost its host port", func() error {
		return answeredBy(func() (string, error) {
			return agent.Try("GET", "/run/fourth/main?cmd=/demo+get+http://example:8000/", "").Body, nil
		}, nginx)
	})
	r.remove(controllersPath + "/frontendController")
	r.awaitServicePort(nginx)

	for _, path := range []string{controllersPath + "/nginxController", podsPath + "/fourth", podsPath + "/redis-master-2", servicesPath + "/example"} {
		r.remove(path)
	}
	r.awaitReady("", 6)
	r.awaitSettled()
	for _, m := range r.machines {
		r.eventually("the ports are free on "+m.name, func() error {
			for _, port := range []int{8000, 8080, 6379} {
				if answer, err := fromOutside(m, port)(); !errors.Is(err, syscall.ECONNREFUSED) {
					return fmt.Errorf("port %d answers %q, %w", port, answer, err)
				}
			}
			return nil
		})
	}
}

func (r *rig) awaitHostPorts(port int, pods []pod) {
	r.Helper()
	r.expectSpread(pods)
	for _, p := range pods {
		r.eventually(fmt.Sprint(p.ID, " answers on its host port ", port), func() error {
			return answeredBy(fromOutside(r.machine(p.host()), port), []pod{p})
		})
	}
}

func (r *rig) awaitServicePort(pods []pod) {
	r.Helper()
	for _, m := range r.machines {
		r.eventually("the Service's port on "+m.name+" leads to its pods", func() error { return answeredBy(fromOutside(m, 8000), pods) })
	}
}
