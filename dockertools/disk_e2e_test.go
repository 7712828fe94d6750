//go:build e2e

package dockertools

import (
	"errors"
	"testing"

	"podagent/agent/container"
	"podagent/internal/testkit"
)

func TestAnIDTakesAllItsTagsUnlessAContainerUsesIt(t *testing.T) {
	t.Parallel()
	runtime, err := New(Options{Owner: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer runtime.Close()
	ref := testkit.StartRegistry(t, false, nil) + "/app:1"
	testkit.Docker(t, "pull", ref)
	testkit.Docker(t, "tag", ref, ref+"b")
	id := testkit.Docker(t, "inspect", "--format={{.Id}}", ref)
	stopped := testkit.Docker(t, "create", ref, "/none")
	if runtime.RemoveImage(t.Context(), id) == nil {
		t.Error("the image of a stopped container was removed")
	}
	testkit.Docker(t, "rm", stopped)
	if err := runtime.RemoveImage(t.Context(), id); err != nil {
		t.Error(err)
	}
	if _, err := runtime.ImageStatus(t.Context(), id); !errors.Is(err, container.ErrNotFound) {
		t.Errorf("after the removal: %v", err)
	}
}
