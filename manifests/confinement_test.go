package manifests

import (
	"strings"
	"testing"

	"podagent/internal/kinds/relabel"
)

func annotate(annotation, pod string) string {
	return strings.Replace(pod, "{name: web}", "{name: web, annotations: {"+annotation+"}}", 1)
}

func TestAppArmorProblems(t *testing.T) {
	const key = "container.apparmor.security.beta.kubernetes.io/"
	const at, field = `E:3: metadata.annotations["` + key + `app"]: `, "E:8: " + c0 + "securityContext.appArmorProfile."
	const noName = "must name a profile, in at most 4095 characters with no space at either end"
	const differs = "has no effect, as the container's securityContext.appArmorProfile differs; remove one of them"
	warning := "W" + at[1:]
	profile := func(fields string) string { return "securityContext: {appArmorProfile: {" + fields + "}}" }
	local := inContainer(profile("type: Localhost, localhostProfile: p"))
	checkProblems(t, fromFile,
		expect("both", v1Pod(profile("type: Unconfined"), profile("type: Localhost, localhostProfile: p"))),
		expect("type", inContainer(profile("type: unconfined")), field+`type: must be RuntimeDefault, Unconfined or Localhost, not "unconfined"`),
		expect("no name", inContainer(profile("type: Localhost")), field+"localhostProfile: is required with type: Localhost"),
		expect("padded", inContainer(profile(`type: Localhost, localhostProfile: "p "`)), field+"localhostProfile: "+noName),
		expect("needless name", inSpec(profile("type: Unconfined, localhostProfile: p")), "E:5: spec.securityContext.appArmorProfile.localhostProfile: needs type: Localhost"),
		expect("agreeing", annotate(key+"app: localhost/p", local)),
		expect("over the pod's", annotate(key+"app: unconfined", inSpec(profile("type: RuntimeDefault")))),
		expect("another type", annotate(key+"app: unconfined", local), warning+differs),
		expect("another name", annotate(key+"app: localhost/q", local), at+differs),
		expect("bad value", annotate(key+"app: Unconfined", inSpec("")), warning+`has no effect: write runtime/default, unconfined or localhost/<profile>, not "Unconfined"`),
		expect("empty name", annotate(key+"app: localhost/", inSpec("")), at+noName),
		expect("no such container", annotate(key+"apq: unconfined", inSpec("")), `W:3: metadata.annotations["`+key+`apq"]: has no effect, as no container is named "apq"; did you mean "app"?`),
		expect("not on a pod", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {"+key+"app: unconfined}}}",
			`W:1: metadata.annotations["`+key+`app"]: has no effect here; it belongs in a pod's metadata.annotations`),
	)
}

func TestSELinuxProblems(t *testing.T) {
	options := func(fields string) string { return "securityContext: {seLinuxOptions: {" + fields + "}}" }
	const at = "E:8: " + c0 + "securityContext.seLinuxOptions."
	checkProblems(t, fromFile,
		expect("valid", v1Pod(options(`level: "s0:c1,c2"`), options(`user: system_u, role: system_r, type: my.process, level: "s0-s0:c0.c1023"`))),
		expect("level", inContainer(options(`level: "c1,c2"`)), at+`level: must be a level such as s0:c123,c456, not "c1,c2"`),
		expect("a whole label", inContainer(options(`type: "spc_t:s0"`)), at+`type: "spc_t:s0" must be letters, digits, "-", "_" and ".", starting with a letter or digit`),
		expect("stale", annotate(`podagent/relabel: "app:/gone:z"`, inSpec("")),
			`W:3: metadata.annotations["podagent/relabel"]: "app:/gone:z" names no mount, and is ignored; write ":z" or ":Z" after the mountPath`),
	)
}

func TestWaysToAskForRelabelling(t *testing.T) {
	pod := func(mountPath string) string {
		return v1Pod("volumes: [{name: v, hostPath: {path: /srv/a}}]", `volumeMounts: [{name: v, mountPath: "`+mountPath+`"}, {name: v, mountPath: /dat}]`)
	}
	for input, want := range map[string][2]relabel.Option{
		pod("/data"):   {},
		pod("/data:z"): {relabel.Shared},
		pod("data:Z"):  {relabel.Private},
		annotate(`podagent/relabel: "app:/data:Z"`, pod("/data")):  {relabel.Private},
		annotate(`podagent/relabel: "app:/dat:Z"`, pod("/data:z")): {relabel.Shared, relabel.Private},
		annotate(`bind-mount-options: "/srv/a:z"`, pod("/data")):   {relabel.Shared, relabel.Shared},
		annotate(`"bind-mount-options:/srv/a": Z`, pod("/data:z")): {relabel.Shared, relabel.Private},
	} {
		parsed := parseCleanly(t, input, fromFile)[0]
		for i, mount := range parsed.Spec.Containers[0].VolumeMounts {
			if got := relabel.Of(parsed, "app", mount.MountPath, "/srv/a"); got != want[i] || !strings.HasPrefix("/data", mount.MountPath) {
				t.Errorf("%s: %s has %q; want %q", input, mount.MountPath, got, want[i])
			}
		}
	}
}
