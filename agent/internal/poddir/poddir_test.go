package poddir

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mounting(source corev1.VolumeSource) (*corev1.Pod, *corev1.Container) {
	pod := &corev1.Pod{Spec: corev1.PodSpec{Volumes: []corev1.Volume{{Name: "v", VolumeSource: source}}}}
	pod.Name = "web"
	return pod, &corev1.Container{VolumeMounts: []corev1.VolumeMount{{Name: "v", MountPath: "/v"}}}
}

func TestUIDStaysInsideThePodsDirectory(t *testing.T) {
	for _, uid := range []types.UID{"..", "../x", "a/b", "/", ".", ""} {
		if dir := For("/root", uid); filepath.Dir(string(dir)) != "/root/pods" {
			t.Errorf("%q gives %s", uid, dir)
		}
	}
}

func TestHostPathTypes(t *testing.T) {
	for _, test := range []struct {
		kind       corev1.HostPathType
		path, want string
	}{
		{corev1.HostPathUnset, "new/dir", ""},
		{corev1.HostPathUnset, "file", ""},
		{corev1.HostPathDirectoryOrCreate, "new", ""},
		{corev1.HostPathFileOrCreate, "new", ""},
		{corev1.HostPathFile, "file", ""},
		{corev1.HostPathDirectory, "new", "does not exist"},
		{corev1.HostPathDirectory, "file", "is not of type Directory"},
		{corev1.HostPathFile, ".", "is not of type File"},
		{corev1.HostPathSocket, "file", "is not of type Socket"},
	} {
		host := t.TempDir()
		must(t, os.WriteFile(filepath.Join(host, "file"), nil, 0o600))
		path := filepath.Join(host, test.path)
		_, err := For(t.TempDir(), "1").ReadyVolumes(mounting(corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path, Type: &test.kind}}))
		if test.want == "" && err == nil {
			_, err = os.Stat(path)
		}
		if (err == nil) != (test.want == "") || (err != nil && !strings.Contains(err.Error(), test.want)) {
			t.Errorf("%q as %q: %v; want %q", test.path, test.kind, err, test.want)
		}
	}
}

func TestPodFiles(t *testing.T) {
	dir, outside := For(t.TempDir(), "1"), filepath.Join(t.TempDir(), "precious")
	pod, spec := mounting(corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	mounts, err := dir.Mounts(pod, spec, "10.0.0.100")
	must(t, err)
	hosts, err := os.Open(mounts[1].HostPath)
	must(t, err)
	defer func() { _ = hosts.Close() }()
	must(t, os.Chmod(mounts[0].HostPath, 0o700))

	_, err = dir.Mounts(pod, spec, "10.0.0.2")
	must(t, err)
	content := make([]byte, 1024)
	if n, _ := hosts.Read(content); !strings.HasSuffix(string(content[:n]), "\n10.0.0.2\tweb\n") {
		t.Errorf("the hosts file was not changed in place: %q", content[:n])
	}
	if info, err := os.Stat(mounts[0].HostPath); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the emptyDir lost the mode that its pod gave it: %v, %v", info, err)
	}

	must(t, os.WriteFile(outside, nil, 0o600))
	must(t, os.Symlink(filepath.Dir(outside), filepath.Join(mounts[0].HostPath, "link")))
	must(t, dir.Remove())
	if _, err := os.Stat(outside); err != nil {
		t.Errorf("removal followed a symlink: %v", err)
	}
}
