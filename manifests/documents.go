package manifests

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/spelling"
	"podagent/manifests/internal/decode"
	"podagent/manifests/internal/document"
	"podagent/manifests/internal/early"
	"podagent/manifests/internal/report"
)

// header says what an object is. A list passes one on to items that lack theirs.
type header struct {
	kind, version string
}

// envelope is any kind of list. Its items are read one by one.
type envelope struct {
	Kind              decode.Unread `json:"kind"`
	APIVersion        decode.Unread `json:"apiVersion"`
	Items             decode.Unread `json:"items"`
	Metadata          decode.Unread `json:"metadata"`
	ID                decode.Unread `json:"id"`
	CreationTimestamp decode.Unread `json:"creationTimestamp"`
	ResourceVersion   decode.Unread `json:"resourceVersion"`
	SelfLink          decode.Unread `json:"selfLink"`
}

func (p *parser) document(scope *report.Scope) {
	if root := scope.Root(); root.Kind == document.List {
		p.items(scope, nil, root, header{})
		return
	}
	p.object(scope, header{})
}

func (p *parser) items(scope *report.Scope, path *report.Path, list *document.Node, inherited header) {
	for i := 0; i < len(list.Items) && !scope.Stopped(); i++ {
		p.object(scope.Within(path.Index(i), list.Items[i]), inherited)
	}
}

func (p *parser) object(scope *report.Scope, inherited header) {
	root := scope.Root()
	if root.Kind != document.Map {
		scope.Errorf(nil, "must be a Pod or a ContainerManifest, not %s", root.Shape())
		return
	}
	kind, kindOK := headerField(scope, "kind")
	version, versionOK := headerField(scope, "apiVersion")
	if !kindOK || !versionOK {
		return
	}
	kind, version = cmp.Or(kind, inherited.kind, kindByShape(root)), cmp.Or(version, inherited.version)
	switch kind {
	case kindPod:
		p.pod(scope, version)
	case kindConfigMap:
		requireVersion(scope, Kind(kind), version)
		p.addConfigMap(scope)
	case kindSecret:
		requireVersion(scope, Kind(kind), version)
		p.addSecret(scope)
	case kindClaim:
		requireVersion(scope, Kind(kind), version)
		p.addClaim(scope)
	case kindManifest:
		p.addEarly(scope, decode.Object[early.Manifest](scope).Convert(scope))
	case kindList:
		p.list(scope, header{})
	case kindManifestList:
		p.list(scope, header{kind: kindManifest})
	default:
		p.grouped(scope, kind, version)
	}
}

// grouped reads the kinds whose names other projects use too, such as Knative's Service.
func (p *parser) grouped(scope *report.Scope, kind, version string) {
	isEarly := !hasV1Shape(scope.Root()) && (version == "" || early.IsVersion(version))
	switch {
	case !isAmong(keptKinds, kind) || isExtension(version):
		p.other(scope, kind, version)
	case strings.HasSuffix(kind, kindList):
		p.list(scope, header{strings.TrimSuffix(kind, kindList), version})
	case kind == kindService && isEarly:
		p.addService(scope, decode.Object[early.Service](scope).Convert(scope))
	case kind == kindController && isEarly:
		p.addWorkload(scope, Object{ReplicationController: decode.Object[early.Controller](scope).Convert(scope)})
	case kind == kindService:
		requireVersion(scope, KindService, version)
		p.addService(scope, decode.Object[corev1.Service](scope))
	default:
		requireVersion(scope, Kind(kind), version)
		p.addWorkload(scope, decodeWorkload(scope, kind))
	}
}

func headerField(scope *report.Scope, key string) (string, bool) {
	field, found := scope.Root().Field(key)
	if !found || field.Value.Kind == document.Null {
		return "", true
	}
	if field.Value.Kind != document.Scalar {
		scope.Errorf(report.At(key), "must be text, not %s", field.Value.Shape())
	}
	return field.Value.Text, field.Value.Kind == document.Scalar
}

func requireVersion(scope *report.Scope, kind Kind, version string) {
	path, want := report.At("apiVersion"), kind.APIVersion()
	switch {
	case version == want:
	case version == "":
		scope.Errorf(path, "is required; write apiVersion: %s", want)
	case kind == KindCronJob && version == "batch/v1beta1", want == "apps/v1" && version == "apps/v1beta2":
		// These have the same fields and the same defaults.
	case want == "apps/v1" && (version == "extensions/v1beta1" || version == "apps/v1beta1"):
		scope.Errorf(path, "%s had other defaults and is not read; write apps/v1, which requires spec.selector", version)
	default:
		scope.Errorf(path, "must be %s, not %s", want, report.Quote(version))
	}
}

func (p *parser) pod(scope *report.Scope, version string) {
	path, isV1 := report.At("apiVersion"), hasV1Shape(scope.Root())
	switch {
	case version == "v1":
		isV1 = isV1 || !scope.Root().Has("desiredState")
		if !isV1 {
			scope.Errorf(path, "must be v1beta1 for a Pod that has a desiredState")
		}
	case isV1 && version == "":
		requireVersion(scope, KindPod, version)
	case isV1:
		scope.Errorf(path, "must be v1 for a Pod that has metadata and a spec, not %s", report.Quote(version))
	case version != "" && !early.IsVersion(version):
		scope.Errorf(path, "must be v1, v1beta1 or v1beta2, not %s", report.Quote(version))
	}
	if isV1 {
		p.addPod(scope, decode.Object[corev1.Pod](scope))
		return
	}
	p.addEarly(scope, decode.Object[early.Pod](scope).Convert(scope))
}

func (p *parser) list(scope *report.Scope, inherited header) {
	decode.Object[envelope](scope)
	path := report.At("items")
	switch items, found := scope.Root().Field("items"); {
	case !found || items.Value.Blank():
		// A file that was cut short must not pass for one that removes every pod.
		scope.Errorf(path, "is required; write items: [] to declare no pods")
	case items.Value.Kind == document.List || items.Value.Kind == document.Null:
		p.items(scope, path, items.Value, inherited)
	default:
		scope.Errorf(path, "must be a list, not %s", items.Value.Shape())
	}
}

// other reports an object that is of no kind that the agent keeps.
func (p *parser) other(scope *report.Scope, kind, version string) {
	// With its "---" missing, a Pod would be skipped along with the object above it.
	decode.ReportRepeats(scope)
	path := report.At("kind")
	switch {
	case kind == "" && scope.Root().Has("apiVersion", "spec"):
		scope.Errorf(path, "is required, such as kind: Pod")
	case kind == "":
		scope.Errorf(nil, `is not a Pod or a ContainerManifest: it has no "kind" and no "containers"`)
	case isAmong(skippedKinds, kind) || isExtension(version):
		p.skipped++
		advice := ""
		switch kind {
		case "Namespace":
			advice = ": none is needed, since metadata.namespace works without it"
		case "PersistentVolume":
			advice = ": its claim gets an empty directory of its own, unless you put a symlink at the path that GET /claims shows"
		}
		scope.Warnf(path, "%s is not supported, skipped%s", report.Word(kind), advice)
	default:
		advice := ""
		if nearest, found := spelling.Nearest(kind, knownKinds()); found {
			advice = "; did you mean " + report.Quote(nearest) + "?"
		}
		scope.Errorf(path, "unknown kind %s%s", report.Quote(kind), advice)
	}
}
