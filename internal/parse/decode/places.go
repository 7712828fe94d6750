package decode

import (
	"reflect"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/common/spelling"
	"podagent/internal/parse/report"
)

// place is somewhere that a field of some name is valid.
type place struct {
	keys    []string
	display string
}

// home returns the place for name that is closest to path, or "".
func (w *walker) home(name string, path *report.Path) string {
	here := path.Keys()
	best, bestSteps := "", 0
	for _, candidate := range placesOf(w.root)[spelling.Fold(name)] {
		shared := 0
		for shared < len(here) && shared < len(candidate.keys)-1 && here[shared] == candidate.keys[shared] {
			shared++
		}
		steps := len(here) + len(candidate.keys) - 2*shared
		if best == "" || steps < bestSteps || steps == bestSteps && len(candidate.display) < len(best) {
			best, bestSteps = candidate.display, steps
		}
	}
	return best
}

// placeIndexes holds, for each type that has met an unknown field, its places
// by folded name.
var placeIndexes sync.Map

func placesOf(root reflect.Type) map[string][]place {
	if cached, found := placeIndexes.Load(root); found {
		return cached.(map[string][]place)
	}
	places := map[string][]place{}
	addPlaces(places, root, place{})
	placeIndexes.Store(root, places)
	return places
}

func addPlaces(places map[string][]place, t reflect.Type, at place) {
	add := func(name string) place {
		child := place{keys: append(slices.Clone(at.keys), name), display: at.display + name}
		places[spelling.Fold(name)] = append(places[spelling.Fold(name)], child)
		return child
	}
	if t == reflect.TypeFor[corev1.ResourceList]() {
		add(string(corev1.ResourceCPU))
		add(string(corev1.ResourceMemory))
	}
	if t.Kind() != reflect.Struct || scalarOf(t) != nil {
		return
	}
	info := infoOf(t)
	for _, name := range info.names {
		child, childType := add(name), info.types[name]
		if childType.Kind() == reflect.Pointer {
			childType = childType.Elem()
		}
		if childType.Kind() == reflect.Slice {
			child.display, childType = child.display+"[]", childType.Elem()
		}
		child.display += "."
		if !isRemote(t, name) {
			addPlaces(places, childType, child)
		}
	}
}

// isRemote is true of fields whose many inner names would only mislead.
func isRemote(owner reflect.Type, name string) bool {
	switch owner {
	case reflect.TypeFor[corev1.Volume]():
		return !slices.Contains([]string{"hostPath", "emptyDir", "configMap", "secret", "downwardAPI", "projected", "persistentVolumeClaim"}, name)
	case reflect.TypeFor[corev1.VolumeProjection]():
		return name != "configMap" && name != "secret" && name != "downwardAPI"
	case reflect.TypeFor[corev1.PodSpec]():
		return !slices.Contains([]string{"containers", "initContainers", "volumes", "securityContext", "dnsConfig", "hostAliases"}, name)
	}
	return name == "ownerReferences"
}
