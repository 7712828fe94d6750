package rest

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"podagent/internal/testkit"
)

var versionMember = regexp.MustCompile(`"resourceVersion":"?\d+"?`)

func TestGetEditPut(t *testing.T) {
	s := serve(t)
	for path, bodies := range map[string][]string{
		"pods": {plainPod("web", ""), richPod}, "replicationControllers": {plainController, richController}, "services": {plainService, richService},
	} {
		for _, body := range bodies {
			for _, version := range []string{"v1beta1", "v1"} {
				one := path + "/web?apiVersion=" + version
				s.want(404, "PUT "+one+" "+body)
				s.want(201, "POST "+strings.Replace(path, "pods", "pods?wait=0", 1)+" "+body, "!warnings")
				s.want(409, "POST "+path+" "+body, `"AlreadyExists"`)
				edit := func(text string) string {
					return strings.Replace(text, `"labels":{"app":"web"}`, `"labels":{"app":"web","new":"yes"}`, 1)
				}
				whole := func() string {
					return versionMember.ReplaceAllString(s.want(200, "GET "+path+"/web?apiVersion=v1"), "")
				}
				before, shown := whole(), s.want(200, "GET "+one)
				s.want(200, "GET "+path+"?labels=new=yes", `"items":[]`)
				s.want(200, "PUT "+one+" "+edit(shown), "!warnings")
				if after := whole(); after != edit(before) {
					t.Errorf("an edit in %s gave\n%swant\n%s", version, after, edit(before))
				}
				s.want(200, "GET "+path+"?labels=new=yes,app!=db", `"id":"web"`)
				s.want(409, "PUT "+one+" "+shown, `"Conflict"`, "get it again")
				s.want(200, "PUT "+one+" "+body, `!"new"`)
				s.want(400, "PUT "+path+"/other "+body, "an id cannot change")
				s.want(200, "DELETE "+path+"/web", `"Success"`)
				s.want(404, "DELETE "+path+"/web")
			}
		}
	}
}

func TestEarlyEdits(t *testing.T) {
	s := serve(t)
	rich := s.want(201, "POST pods?wait=0 "+richPod)
	s.want(400, "PUT pods/web "+strings.Replace(rich, `"run"`, `"walk"`, 1), "?apiVersion=v1")
	plain := s.want(201, "POST services "+plainService, `"peerPort":32767`)
	s.want(200, "PUT services/web "+strings.Replace(plain, "8000", "9000", 1), `"port":9000,"protocol":"TCP","peerPort":32767`, "!warnings")
	s.want(200, "PUT services/web "+richService, `"type":"NodePort"`, `"nodePort":30000`)
	s.want(201, "POST services {id: db, port: 5}")
	s.want(409, "PUT services/db {id: db, port: 30000}", `held by service \"web\"`)
	s.want(400, "PUT services/db {id: db, namespace: other, port: 5}", "namespace")
	warned := s.want(201, "POST pods "+plainPod("lost", "nowhere"), `"warnings"`)
	s.join("nowhere")
	s.want(200, "PUT pods/lost "+warned, "!warnings")
}

func TestPutsWithNoVersionOutlastEachOther(t *testing.T) {
	s := serve(t)
	s.want(201, "POST replicationControllers "+plainController)
	var writers sync.WaitGroup
	for i := range 8 {
		writers.Go(func() {
			s.want(200, "PUT replicationControllers/web "+strings.Replace(plainController, "3", fmt.Sprint(10+i), 1), fmt.Sprint(`"replicas":`, 10+i))
		})
	}
	writers.Wait()
}

func TestBadBodies(t *testing.T) {
	s := serve(t)
	for body, text := range map[string]string{
		"":                                   "--data-binary",
		"[]":                                 "holds no object",
		"{" + plainState + "}":               `"field":"id","message":"is required`,
		"containers: [{image: app}]\n":       `"field":"id","message":"is required`,
		plainService:                         "send it to /api/v1beta1/services",
		richPod + "\n---\n" + richController: "send it to /api/v1beta1/replicationControllers",
		richPod + "\n---\nkind: Ingress":     "Ingress is not supported",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}":                                      "each machine's agent",
		richPod + "\n---\nid: b\ncontainers:\n- name: c":                                              `"line":6,"field":"containers[0].image"`,
		richPod + "\n---\n" + strings.Replace(richPod, "name: web", "name: web, namespace: other", 1): "unique across namespaces",
	} {
		s.want(400, "POST pods "+body, text)
	}
	s.want(200, "GET pods", `"items":[]`)
	s.want(400, "POST services "+richPod, "send it to /api/v1beta1/pods")
	s.want(400, "PUT pods/a ["+plainPod("a", "")+","+plainPod("b", "")+"]", "PUT each")
	s.want(201, "POST pods?wait=0 {id: '1', colour: red, "+plainState+"}", `"id":"1"`, `"warnings":[{"origin":"request body","line":1,"field":"colour"`)
}

func TestPostOfSeveral(t *testing.T) {
	s := serve(t)
	several := func(ids ...string) (body string) {
		for _, id := range ids {
			body += "---\n" + plainPod(id, "") + "\n"
		}
		return "POST pods?wait=0 " + body
	}
	s.want(201, several("z", "y"), `"kind":"PodList"`, `"items":[{"kind":"Pod","apiVersion":"v1beta1","id":"z"`)
	s.want(409, several("b", "a", "z", "c"), "object 3 of 4", "created before it: b, a", `"created":["b","a"]`)
	s.want(409, several("z", "c"), "none was created")
	s.want(200, "GET pods", `"items":[{"kind":"Pod","apiVersion":"v1beta1","id":"a"`, `!"id":"c"`)
}

func TestObjectsOf2014(t *testing.T) {
	s := serve(t)
	bodies := map[string][]string{"pods": {plainPod("web", "")}, "replicationControllers": {plainController}, "services": {plainService}}
	for path, pattern := range map[string]string{"pods": "*-pod*.json", "replicationControllers": "*-controller.json", "services": "*-service.json"} {
		for _, file := range testkit.Corpus(t, "2014/"+pattern) {
			bodies[path] = append(bodies[path], string(must(os.ReadFile(file))))
		}
		for _, body := range bodies[path] {
			created := s.want(201, "POST "+strings.Replace(path, "pods", "pods?wait=0", 1)+" "+body)
			one := path + "/" + regexp.MustCompile(`"id":"(.*?)"`).FindStringSubmatch(created)[1]
			s.want(200, "PUT "+one+" "+s.want(200, "GET "+one))
			s.want(200, "DELETE "+one)
		}
	}
}
