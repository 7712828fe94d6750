package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf16"

	corev1 "k8s.io/api/core/v1"
)

// writePodList prints pods as a v1 List that is safe to show on a terminal.
func writePodList(out io.Writer, pods []*corev1.Pod) error {
	var encoded, safe strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(struct {
		APIVersion string        `json:"apiVersion"`
		Kind       string        `json:"kind"`
		Items      []*corev1.Pod `json:"items"`
	}{"v1", "List", append([]*corev1.Pod{}, pods...)})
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
