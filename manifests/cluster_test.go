package manifests

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const (
	earlyReplica = `{id: web, labels: {app: web}, currentState: {host: box}, resourceVersion: 7, desiredState: {manifest: {
  uuid: u1, restartPolicy: {onFailure: {}}, volumes: [{name: a}, {name: b, source: {hostDir: {path: /b}}}],
  containers: [{name: c, image: app, command: [echo, "$(HOME) $$ a$b"], cpu: 100, memory: 50000000, env: [{name: A, value: "$(B)"}],
    ports: [{containerPort: 80, hostPort: 8080}], volumeMounts: [{name: b, mountPath: /b, readOnly: true}],
    livenessProbe: {initialDelaySeconds: 3, httpGet: {port: 80}}, lifecycle: {preStop: {exec: {command: [bye]}}}}]}}}`
	richSpec = `{initContainers: [{name: i, image: app}], volumes: [{name: v, configMap: {name: settings}}],
  containers: [{name: c, image: app, command: [run], securityContext: {runAsUser: 5}, ports: [{containerPort: 80, hostPort: 80}],
    volumeMounts: [{name: v, mountPath: /v}], env: [{name: N, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}],
    livenessProbe: {grpc: {port: 80}}, lifecycle: {preStop: {sleep: {seconds: 1}}}}]}`
	richPod        = `{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop, labels: {app: web}}, spec: ` + richSpec + `}`
	richController = `{apiVersion: v1, kind: ReplicationController, metadata: {name: web},
  spec: {replicas: 3, template: {metadata: {labels: {app: web}}, spec: ` + richSpec + `}}}`
	richService = `{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{name: a, port: 1}, {name: b, port: 2}]}}`
)

func clusterObject(t *testing.T, text string) Object {
	t.Helper()
	result := Parse([]byte(text), Options{Cluster: true})
	if len(result.Objects) != 1 || len(result.Warnings) > 0 {
		t.Fatalf("errors %v and warnings %v in %s", result.Errors, result.Warnings, text)
	}
	return result.Objects[0]
}

func TestClusterReadsHostAndVersion(t *testing.T) {
	if pod := clusterObject(t, earlyReplica).Pod; pod.Spec.NodeName != "box" || pod.ResourceVersion != "7" {
		t.Errorf("the host is %q and the version %q", pod.Spec.NodeName, pod.ResourceVersion)
	}
	pinned := `{apiVersion: v1, kind: Pod, metadata: {name: a, resourceVersion: "9"}, spec: {nodeName: box, containers: [{name: c, image: app}]}}`
	if pod := clusterObject(t, pinned).Pod; pod.ResourceVersion != "9" {
		t.Errorf("the version is %q", pod.ResourceVersion)
	}
	result := Parse([]byte(strings.Replace(pinned, "nodeName: box", "nodeSelector: {disk: ssd}", 1)), Options{Cluster: true})
	if len(result.Warnings) != 1 || !strings.Contains(result.Warnings[0].Message, "nodeName") {
		t.Errorf("the warnings are %v", result.Warnings)
	}
}

func TestListEntryLosesNothing(t *testing.T) {
	for text, member := range map[string]string{earlyReplica: `"version":"v1beta1"`, richPod: `"apiVersion":"v1"`} {
		pod := clusterObject(t, text).Pod
		entry, err := ListEntry(pod)
		if err != nil || !strings.Contains(string(entry), member) {
			t.Fatalf("the entry is %s, %v; want %s in it", entry, err, member)
		}
		pod.Spec.NodeName, pod.ResourceVersion = "", ""
		if diff := cmp.Diff(pod, clusterObject(t, string(entry)).Pod); diff != "" {
			t.Errorf("the pod changed on its way:\n%s", diff)
		}
	}
}

func TestEarlyEditKeepsWhatItCannotSay(t *testing.T) {
	for name, test := range map[string]struct {
		stored, old, new string
		// want is the stored text with the same edit, or empty for a refusal.
		want string
	}{
		"label":         {richPod, `"app":"web"`, `"app":"old"`, strings.Replace(richPod, "app: web", "app: old", 1)},
		"replicas":      {richController, `"replicas":3`, `"replicas":5`, strings.Replace(richController, "replicas: 3", "replicas: 5", 1)},
		"selector":      {richService, `"app":"web"`, `"app":"old"`, strings.Replace(richService, "app: web", "app: old", 1)},
		"plain command": {earlyReplica, `"echo"`, `"say"`, strings.Replace(earlyReplica, "echo", "say", 1)},
		"rich command":  {richPod, `"run"`, `"walk"`, ""},
		"rich template": {richController, `"run"`, `"walk"`, ""},
		"rich port":     {richService, `"port":1`, `"port":3`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			stored := clusterObject(t, test.stored)
			var shown []byte
			switch {
			case stored.Pod != nil:
				shown, _ = json.Marshal(PodToEarly(stored.Pod))
			case stored.Service != nil:
				shown, _ = json.Marshal(ServiceToEarly(stored.Service))
			default:
				shown, _ = json.Marshal(ControllerToEarly(stored.ReplicationController))
			}
			got, err := Restore(clusterObject(t, strings.Replace(string(shown), test.old, test.new, 1)), stored)
			if test.want == "" {
				if err == nil || !strings.Contains(err.Error(), "would lose") {
					t.Errorf("the error is %v", err)
				}
			} else if diff := cmp.Diff(clusterObject(t, test.want).Value(), got.Value()); err != nil || diff != "" {
				t.Errorf("%v\n%s", err, diff)
			}
		})
	}
}
