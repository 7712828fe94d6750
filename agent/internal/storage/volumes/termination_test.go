package volumes

import (
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestRecycledRunBeginsWithNoMessage(t *testing.T) {
	f, r := newFixture(t), mounting(corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	if f.recycleRun(r) {
		t.Fatal("the first run found one before it")
	}
	first := f.mounts(r)[1].HostPath
	must(t, os.WriteFile(first, []byte("last words"), 0o600))
	before, err := os.Stat(first)
	must(t, err)
	if r.Attempt++; !f.recycleRun(r) {
		t.Fatal("the second run found none before it")
	}
	after, err := os.Stat(f.mounts(r)[1].HostPath)
	must(t, err)
	if !os.SameFile(before, after) || after.Size() != 0 {
		t.Errorf("the file is new, or holds %d bytes", after.Size())
	}
}
