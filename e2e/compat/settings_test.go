//go:build e2e

package compat

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"podagent/internal/testkit"
)

// Where an administrator has edited the file, dpkg would stop an unattended upgrade to ask which to keep.
func TestPackagedSettingsAreAsReleased(t *testing.T) {
	read := func(source string) []byte {
		content, err := os.ReadFile(filepath.Join(source, "deploy/systemd/podagent.env"))
		if err != nil {
			t.Fatal(err)
		}
		return content
	}
	if today := read(testkit.RepoRoot(t)); !bytes.Equal(today, read(release.Source())) {
		t.Errorf("podagent.env has changed; describe new settings in the manual instead:\n%s", today)
	}
}
