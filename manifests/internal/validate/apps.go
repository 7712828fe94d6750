package validate

import (
	"math"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"podagent/manifests/internal/report"
)

func (w workload) deployment(spec *appsv1.DeploymentSpec) {
	w.longRunning(spec.MinReadySeconds, spec.Replicas, nil)
	w.selector(spec.Selector)
	if deadline := *spec.ProgressDeadlineSeconds; deadline <= max(spec.MinReadySeconds, 0) {
		w.Errorf(report.At("spec", "progressDeadlineSeconds"), "must be greater than minReadySeconds, not %d", deadline)
	}
	path, recreates := report.At("spec", "strategy"), spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType
	oneOf(w.validator, path.Key("type"), spec.Strategy.Type, appsv1.RollingUpdateDeploymentStrategyType, appsv1.RecreateDeploymentStrategyType)
	switch rolling := spec.Strategy.RollingUpdate; {
	case rolling != nil && recreates:
		w.Errorf(path.Key("rollingUpdate"), "cannot be combined with type: Recreate")
	case spec.Strategy.Type == appsv1.RollingUpdateDeploymentStrategyType:
		w.pace(path.Key("rollingUpdate"), *rolling.MaxSurge, *rolling.MaxUnavailable)
	}
	w.rollsBack = recreates || w.pod.firstHostPort != nil
}

func (w workload) daemonSet(spec *appsv1.DaemonSetSpec) {
	w.longRunning(spec.MinReadySeconds, nil, nil)
	w.selector(spec.Selector)
	path, strategy := report.At("spec", "updateStrategy"), spec.UpdateStrategy
	oneOf(w.validator, path.Key("type"), strategy.Type, appsv1.RollingUpdateDaemonSetStrategyType, appsv1.OnDeleteDaemonSetStrategyType)
	path = path.Key("rollingUpdate")
	if strategy.Type != appsv1.RollingUpdateDaemonSetStrategyType {
		if strategy.RollingUpdate != nil {
			w.Warnf(path, "ignored: it needs type: RollingUpdate")
		}
		return
	}
	surge, unavailable := w.pace(path, *strategy.RollingUpdate.MaxSurge, *strategy.RollingUpdate.MaxUnavailable)
	if surge > 0 && unavailable > 0 {
		w.Errorf(path.Key("maxSurge"), "needs maxUnavailable: 0 in a DaemonSet")
	}
}

// pace checks the bounds of a rolling update, and returns their numbers.
func (w workload) pace(path *report.Path, maxSurge, maxUnavailable intstr.IntOrString) (surge, unavailable int) {
	surge, unavailable = w.share(path.Key("maxSurge"), maxSurge), w.share(path.Key("maxUnavailable"), maxUnavailable)
	switch {
	case surge == 0 && unavailable == 0 && !w.Failed(path.Key("maxSurge")):
		w.Errorf(path.Key("maxUnavailable"), "cannot be 0 when maxSurge is 0: no pod could ever be replaced")
	case maxUnavailable.Type == intstr.String && unavailable > 100:
		w.Errorf(path.Key("maxUnavailable"), "must be at most 100%%")
	}
	return surge, unavailable
}

// share returns the number in a count or a percentage, or 0 after an error.
func (w workload) share(path *report.Path, value intstr.IntOrString) int {
	digits, isPercent := strings.CutSuffix(value.String(), "%")
	number, err := strconv.ParseUint(digits, 10, 31)
	if err != nil || isPercent != (value.Type == intstr.String) {
		w.Errorf(path, "must be a number of pods or a percentage, such as 1 or 25%%, not %s", report.Quote(value.String()))
		return 0
	}
	return int(number)
}

func (w workload) statefulSet(set *appsv1.StatefulSet) {
	spec, path := &set.Spec, report.At("spec")
	w.pod.volumesUnknown = w.Failed(path.Key("volumeClaimTemplates"))
	w.longRunning(spec.MinReadySeconds, spec.Replicas, spec.VolumeClaimTemplates)
	w.selector(spec.Selector)
	w.pod.replaced("hostname", spec.Template.Spec.Hostname, "each pod of a StatefulSet has its own name as its host name")
	if spec.Template.Spec.Subdomain != spec.ServiceName {
		w.pod.replaced("subdomain", spec.Template.Spec.Subdomain, "a StatefulSet's pods have its serviceName")
	}
	last := max(int64(*spec.Replicas)-1, 0)
	if spec.Ordinals != nil {
		w.between(path.Key("ordinals", "start"), int64(spec.Ordinals.Start), 0, math.MaxInt32-last-1)
		last += int64(spec.Ordinals.Start)
	}
	// Each pod's name is its host name.
	w.nameFits(set.Name, label.longest-len("-"+strconv.FormatInt(last, 10)))
	w.name(report.At("metadata", "name"), set.Name, label)
	if spec.ServiceName != "" {
		w.name(path.Key("serviceName"), spec.ServiceName, dnsLabel)
	}
	oneOf(w.validator, path.Key("podManagementPolicy"), spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement, appsv1.ParallelPodManagement)
	w.statefulUpdates(spec.UpdateStrategy, path.Key("updateStrategy"))
	retention, at := spec.PersistentVolumeClaimRetentionPolicy, path.Key("persistentVolumeClaimRetentionPolicy")
	oneOf(w.validator, at.Key("whenDeleted"), retention.WhenDeleted, "Retain", "Delete")
	oneOf(w.validator, at.Key("whenScaled"), retention.WhenScaled, "Retain", "Delete")
	names := map[string]*report.Path{}
	for i := range spec.VolumeClaimTemplates {
		claim, at := &spec.VolumeClaimTemplates[i], path.Key("volumeClaimTemplates").Index(i)
		w.uniqueName(at.Key("metadata"), claim.Name, shortName, names)
		part := validator{Scope: w.Part(at)}
		part.labelsAndAnnotations(&claim.ObjectMeta)
		part.claimSpec(&claim.Spec)
	}
}

func (w workload) statefulUpdates(strategy appsv1.StatefulSetUpdateStrategy, path *report.Path) {
	oneOf(w.validator, path.Key("type"), strategy.Type, appsv1.RollingUpdateStatefulSetStrategyType, appsv1.OnDeleteStatefulSetStrategyType)
	switch {
	case strategy.RollingUpdate == nil:
	case strategy.Type == appsv1.OnDeleteStatefulSetStrategyType:
		w.Errorf(path.Key("rollingUpdate"), "cannot be combined with type: OnDelete")
	default:
		w.notNegative(path.Key("rollingUpdate", "partition"), strategy.RollingUpdate.Partition)
	}
}
