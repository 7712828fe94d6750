package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf16"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podagent/manifests"
)

// writeList prints objects as a v1 List that is safe to show on a terminal.
func writeList(out io.Writer, objects []manifests.Object) error {
	items := make([]metav1.Object, len(objects))
	for i, object := range objects {
		items[i] = object.Value()
	}
	var encoded, safe strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(struct {
		APIVersion string          `json:"apiVersion"`
		Kind       string          `json:"kind"`
		Items      []metav1.Object `json:"items"`
	}{"v1", "List", items})
	if err != nil {
		return err
	}
	// The escapes of safetext are Go's, which JSON does not have.
	for _, r := range encoded.String() {
		if r == '\n' || unicode.IsPrint(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err = io.WriteString(out, safe.String())
	return err
}
