package safetext

import "testing"

func TestLine(t *testing.T) {
	for text, want := range map[string]string{
		`pod "café" it's a\b`: `pod "café" it's a\b`,
		"a\nE1225 forged":     `a\nE1225 forged`,
		"\x1b[2J\r\u202e":     `\x1b[2J\r\u202e`,
		"\xff":                "\ufffd",
	} {
		if got := Line(text); got != want {
			t.Errorf("Line(%q) = %q, want %q", text, got, want)
		}
	}
}
