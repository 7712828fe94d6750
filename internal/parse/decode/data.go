package decode

import (
	"errors"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"podagent/internal/common/spelling"
	"podagent/internal/parse/document"
	"podagent/internal/parse/report"
)

// CheckKey tests a key of a ConfigMap or Secret, which may become a file's name.
func CheckKey(key string) error {
	if len(validation.IsConfigMapKey(key)) > 0 {
		return errors.New(`a key must be 1 to 253 letters, digits, "-", "_" and ".", and cannot be "." or start with ".."`)
	}
	return nil
}

func (w *walker) inSecret() bool {
	return w.root == reflect.TypeFor[corev1.Secret]()
}

func (w *walker) inConfig() bool {
	return w.inSecret() || w.root == reflect.TypeFor[corev1.ConfigMap]()
}

// isData is true of the maps that hold a ConfigMap's or Secret's values.
func (w *walker) isData(path *report.Path) bool {
	return w.inConfig() && slices.Contains([]string{"data", "stringData", "binaryData"}, path.String())
}

// mayBeValue spots a key that must not be shown, because it may be a piece of a
// badly quoted or indented value, as in {value: a,b} or {value:a}.
func (w *walker) mayBeValue(field document.Field, path *report.Path) bool {
	switch {
	case !w.inSecret():
		return (field.Value.Blank() || !report.IsWord(field.Key)) && slices.Contains(path.Keys(), "env")
	case w.isData(path):
		return field.Value.Blank() || CheckKey(field.Key) != nil
	case path == nil:
		_, isField := spelling.Nearest(field.Key, infoOf(w.root).names)
		return !report.IsWord(field.Key) || !isField && w.home(field.Key, path) == ""
	}
	return false
}

// keyError reports on a key's line, and names the key if that is safe.
func (w *walker) keyError(field document.Field, path *report.Path, message string) {
	if !w.mayBeValue(field, path) {
		path = path.Key(field.Key)
	}
	w.scope.ErrorOnLine(field.Line, path, message)
}
