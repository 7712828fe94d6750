package kinds

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"podagent/internal/kinds/validate"
	"podagent/internal/parse/report"
)

var ConfigMap = define(Kind{
	GroupVersionKind: corev1.SchemeGroupVersion.WithKind("ConfigMap"),
	Plural:           "configmaps",
	ShortNames:       []string{"cm"},
	Columns:          "Name,Data,Age",
	Rules: validate.Rules{
		"ConfigMap": {validate.Works("apiVersion kind metadata data binaryData immutable")},
	},
}, funcs[*corev1.ConfigMap]{
	check:  checkConfigMap,
	cells:  configMapCells,
	config: func(c *corev1.ConfigMap) config { return config{c.Data, c.BinaryData, ptr.Deref(c.Immutable, false)} },
})

func checkConfigMap(config *corev1.ConfigMap, v *validate.Validator) {
	v.Metadata(config)
	for _, key := range slices.Sorted(maps.Keys(config.BinaryData)) {
		if _, twice := config.Data[key]; twice {
			v.Errorf(report.At("binaryData", key), "is also a key of data")
		}
	}
	v.Support(config)
	checkDataSize(v, size(config.Data)+size(config.BinaryData))
}

func configMapCells(c *corev1.ConfigMap) []string {
	return []string{c.Name, decimal(len(c.Data) + len(c.BinaryData)), ageOf(c.CreationTimestamp)}
}
