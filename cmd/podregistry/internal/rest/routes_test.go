package rest

import (
	"context"
	"flag"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"podagent/internal/cluster"
	"podagent/internal/httpapi/access"
	"podagent/internal/testkit/routetest"
	"podagent/manifests"
	"podagent/registry"
)

var update = flag.Bool("update", false, "rewrite the table in testdata")

func TestRoutingKeepsToItsTable(t *testing.T) {
	s := serve(t)
	token, _, err := access.ReadToken(s.root, access.Read)
	check(err)
	routetest.API{URL: s.url, ReadToken: token}.Check(t, "testdata/routing.txt", *update)
}

func TestRouting(t *testing.T) {
	s := serve(t)
	s.want(200, "GET /healthz/", "ok")
	s.want(200, "GET /leader", `{"leader":"one","self":true}`)
	for path, kind := range map[string]string{
		"pods": "Pod", "replicationControllers": "ReplicationController", "services": "Service", "endpoints": "Endpoints", "minions": "Minion",
	} {
		s.want(200, "GET "+path+"/", `{"kind":"`+kind+`List","apiVersion":"v1beta1","items":[]}`)
		s.want(400, "GET "+path+"/?other=1", "unknown parameter")
		s.want(404, "GET "+path+"/absent", `"NotFound"`, "absent")
	}
	s.want(200, "GET pods?apiVersion=v1", `"apiVersion":"v1","items":[]`)
	s.want(404, "GET /api/v1/pods", "try /healthz, /leader, /api/v1beta1/pods, ")
	s.want(405, "PATCH pods/a", "use GET, PUT, DELETE")
	s.want(405, "POST minions", `use GET"`)
	s.want(400, "GET pods?apiVersion=v2", "want v1beta1 or v1")
	s.want(400, "GET minions?labels=a=b", "takes none")
	s.want(400, "GET pods?labels=a=b&labels=c=d", "more than once")
	s.want(400, "GET pods?labels=a")
	s.want(400, "POST pods?dryRun=true "+richPod, "takes apiVersion, wait")
	s.want(400, "POST pods?wait=soon "+richPod, "such as 5s")
	s.want(400, "DELETE pods/a {}", "takes no body")
	s.want(413, "POST pods "+strings.Repeat("#", manifests.MaxSize+1), "4MiB")
	s.want(200, "GET pods", `"items":[]`)
}

func TestAccess(t *testing.T) {
	s := serve(t)
	reader, proxy := s.bearer(access.Read), []string{"Via: proxy"}
	for _, row := range routes() {
		line := row.method + " " + strings.Replace(row.path, "{id}", "a", 1)
		refusals := map[string]int{"Origin: http://localhost:1": 403, "Host: evil.example": 403, "Authorization: Bearer no": 401}
		if row.path != "/healthz" {
			refusals[proxy[0]] = 401
		}
		if row.method != "GET" && row.method != "HEAD" {
			refusals[reader[0]] = 403
		} else if code, body := s.send(line, reader...); code != 200 && code != 404 {
			t.Errorf("%s with the read token: got %d %s", line, code, body)
		}
		for header, want := range refusals {
			if code, body := s.send(line, header); code != want {
				t.Errorf("%s with %.24s: got %d %s, want %d", line, header, code, body, want)
			}
		}
	}
	s.wantWith(proxy, 200, "GET /healthz")
	s.wantWith(append(s.bearer(access.Admin), proxy...), 201, "POST services "+plainService)
}

func TestTheReadTokenSeesNoSecret(t *testing.T) {
	s := serve(t)
	s.join("box")
	s.want(201, "POST pods "+strings.Replace(richPod, "spec: {", "spec: {nodeName: box, ", 1))
	s.want(201, "POST replicationControllers "+richController)
	s.want(201, "POST services "+richService)
	for _, report := range []cluster.Status{{Status: waiting("ErrImagePull", secret)}, {Refused: secret}} {
		s.report("web", report)
		for _, path := range []string{"pods", "replicationControllers", "services"} {
			for _, suffix := range []string{"", "/web", "?apiVersion=v1", "/web?apiVersion=v1"} {
				s.want(200, "GET "+path+suffix, secret)
				s.wantWith(s.bearer(access.Read), 200, "GET "+path+suffix, "!"+secret, `"app":"web"`)
			}
		}
	}
}

func TestTheLogHoldsWritesAndNoSecret(t *testing.T) {
	s := serve(t)
	s.want(400, "POST pods?wait=0 {apiVersion: v1, kind: "+secret+"}", secret)
	s.want(400, "DELETE pods/logged%0Aforged?token="+secret)
	s.stop()
	log := string(must(io.ReadAll(io.NewSectionReader(os.Stderr, 0, 1<<24))))
	if strings.Contains(log, secret) || !strings.Contains(log, "DELETE /api/v1beta1/pods/logged%0Aforged 400 in ") {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestAnOutageOfEtcd(t *testing.T) {
	s := serve(t)
	s.etcd.Stop()
	s.want(503, "GET /healthz", "cannot read from etcd")
	// The other routes wait 10 s for etcd, which is too long for this test.
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	_, err := s.store.ListPods(ctx, registry.Query{})
	if code, reason := classify(err); code != 503 || reason != "ServiceUnavailable" {
		t.Errorf("%v gives %d %s", err, code, reason)
	}
}

func TestMinions(t *testing.T) {
	s := serve(t)
	s.join("b")
	s.put(cluster.MachinesPrefix+"a", cluster.Machine{Unhealthy: "no Docker"})
	s.want(200, "GET minions", `"items":[{"kind":"Minion","apiVersion":"v1beta1","id":"a","hostIP":"","alive":false`, `"unhealthy":"no Docker"`)
	s.want(200, "GET minions/b", `"hostIP":"10.0.0.7","alive":true,"capacity":{"milliCPU":2000`)
	s.want(409, "DELETE minions/b")
	s.silence("b")
	s.want(200, "DELETE minions/b", `"Success"`)
	s.want(404, "GET minions/b")
}

func TestEndpoints(t *testing.T) {
	s := serve(t)
	s.want(404, "PUT endpoints/web {id: web, endpoints: []}")
	s.want(201, "POST services "+richService)
	s.want(200, `PUT endpoints/web {id: web, endpoints: ["10.0.0.1:80"], ports: {b: ["10.0.0.1:81"]}}`, "remove its selector")
	shown := s.want(200, "GET endpoints/web", `"endpoints":["10.0.0.1:80"],"ports":{"b":["10.0.0.1:81"]}`)
	s.want(200, "PUT endpoints/web "+strings.Replace(shown, ":80", ":82", 1))
	for body, text := range map[string]string{
		`{id: db, endpoints: []}`:                  "as in the path",
		`{id: web}`:                                "write [] for none",
		`{id: web, endpoints: ["db:80"]}`:          `"field":"endpoints[0]"`,
		`{id: web, endpoints: [], ports: {a: []}}`: "after the first",
		`{id: web, endpoints: [], kind: Pod}`:      "must be Endpoints",
		`{id: web, subsets: []}`:                   "subsets",
	} {
		s.want(400, "PUT endpoints/web "+body, text)
	}
	s.want(200, "GET endpoints", "10.0.0.1:82")
	s.want(200, "DELETE services/web")
	s.want(404, "GET endpoints/web")
}
