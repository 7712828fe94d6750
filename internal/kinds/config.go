package kinds

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podagent/internal/kinds/validate"
)

// config is what pods read of a ConfigMap or a Secret.
type config struct {
	Text      map[string]string
	Bytes     map[string][]byte
	Immutable bool
}

// IsConfig reports whether pods read an object's values.
func IsConfig(object metav1.Object) bool { return Of(object).config != nil }

// configOf is zero for any other object.
func configOf(object metav1.Object) config {
	if kind := Of(object); kind.config != nil {
		return kind.config(object)
	}
	return config{}
}

func size[T string | []byte](data map[string]T) (total int) {
	for _, value := range data {
		total += len(value)
	}
	return total
}

func checkDataSize(v *validate.Validator, total int) {
	if total > corev1.MaxSecretSize {
		v.Errorf(nil, "the values add up to %d bytes, over the limit of 1 MiB; split them, or mount a hostPath", total)
	}
}
