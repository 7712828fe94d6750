package decode

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"podagent/manifests/internal/document"
	"podagent/manifests/internal/report"
)

// scalar gives the YAML literal for a node. With an error, which never quotes
// the node, it gives the type's zero value.
type scalar func(*document.Node, *report.Path) (string, error)

// scalarOf returns nil for a type that holds other values.
func scalarOf(t reflect.Type) scalar {
	switch t {
	case reflect.TypeFor[resource.Quantity]():
		return quantity
	case reflect.TypeFor[intstr.IntOrString]():
		return numberOrName
	case reflect.TypeFor[metav1.Time]():
		return timestamp
	case reflect.TypeFor[[]byte]():
		return binary
	}
	switch t.Kind() {
	case reflect.String:
		return text
	case reflect.Bool:
		return boolean
	case reflect.Int32:
		return integer32
	case reflect.Int64:
		return integer64
	}
	return nil
}

func text(node *document.Node, _ *report.Path) (string, error) {
	switch {
	case node.Kind != document.Scalar:
		return `""`, fmt.Errorf("must be text, not %s; put it in quotes", node.Shape())
	case strings.ContainsRune(node.Text, 0):
		return `""`, errors.New("must not contain a NUL byte")
	}
	// Every escape of Go's means the same in YAML.
	return strconv.Quote(node.Text), nil
}

func binary(node *document.Node, path *report.Path) (string, error) {
	encoded := strings.TrimSpace(node.Text)
	if _, err := base64.StdEncoding.DecodeString(encoded); err == nil && node.Kind == document.Scalar {
		return strconv.Quote(encoded), nil
	}
	if path.Keys()[0] == "binaryData" {
		return `""`, errors.New("must be base64; put plain text under data")
	}
	return `""`, errors.New("must be base64; put plain text under stringData")
}

func boolean(node *document.Node, _ *report.Path) (string, error) {
	switch strings.ToLower(node.Text) {
	case "true", "yes", "on", "y":
		return "true", nil
	case "false", "no", "off", "n":
		return "false", nil
	}
	return "false", errors.New("must be true or false")
}

func integer32(node *document.Node, path *report.Path) (string, error) {
	return integer(node, path, 32)
}

func integer64(node *document.Node, path *report.Path) (string, error) {
	return integer(node, path, 64)
}

func integer(node *document.Node, path *report.Path, bits int) (string, error) {
	digits := strings.TrimLeft(node.Text, "+-")
	if len(digits) > 1 && digits[0] == '0' && isDigits(digits) {
		if !isFileMode(path) {
			return "0", errors.New("must not start with 0, which YAML reads as octal")
		}
		if strings.ContainsAny(digits, "89") {
			return "0", errors.New("starts with 0, so it is octal and cannot have an 8 or a 9")
		}
	}
	number, err := strconv.ParseInt(node.Text, 0, bits)
	if errors.Is(err, strconv.ErrSyntax) {
		// Some JSON writers give 80.0 or 5e+07.
		if float, floatErr := strconv.ParseFloat(node.Text, 64); floatErr == nil && float == math.Trunc(float) {
			number, err = strconv.ParseInt(strconv.FormatFloat(float, 'f', 0, 64), 10, bits)
		}
	}
	switch {
	case errors.Is(err, strconv.ErrRange):
		return "0", errors.New("is out of range")
	case err != nil:
		return "0", errors.New("must be a whole number")
	}
	return strconv.FormatInt(number, 10), nil
}

func isDigits(text string) bool {
	return text != "" && strings.Trim(text, "0123456789") == ""
}

func isFileMode(path *report.Path) bool {
	keys := path.Keys()
	return keys[len(keys)-1] == "mode" || keys[len(keys)-1] == "defaultMode"
}

func numberOrName(node *document.Node, path *report.Path) (string, error) {
	if node.Kind != document.Scalar {
		return "0", fmt.Errorf("must be a number or a name, not %s", node.Shape())
	}
	if literal, err := integer32(node, path); err == nil || isDigits(node.Text) {
		return literal, err
	}
	return text(node, path)
}

func quantity(node *document.Node, _ *report.Path) (string, error) {
	const longest, longestExponent = 40, 2
	typed := strings.TrimSpace(node.Text)
	// The library takes minutes over a huge exponent.
	_, exponent, _ := strings.Cut(strings.ToLower(typed), "e")
	if len(typed) <= longest && len(strings.TrimLeft(exponent, "+-")) <= longestExponent && strings.ContainsAny(typed, "0123456789") {
		if _, err := resource.ParseQuantity(typed); err == nil {
			return strconv.Quote(typed), nil
		}
	}
	return "0", errors.New("must be a quantity such as 128Mi, 1G, 250m or 0.5")
}

func timestamp(node *document.Node, _ *report.Path) (string, error) {
	if _, err := time.Parse(time.RFC3339, node.Text); err != nil {
		return "null", errors.New("must be a time such as 2014-10-01T12:00:00Z")
	}
	return strconv.Quote(node.Text), nil
}
