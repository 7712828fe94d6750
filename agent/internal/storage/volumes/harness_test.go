package volumes

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/agent/internal/pod/podspec"
	"podagent/agent/internal/reason"
	"podagent/agent/internal/storage/claims"
)

func TestMain(m *testing.M) {
	// No mode may depend on the umask.
	syscall.Umask(0o077)
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent())
}

type fixture struct {
	*Pod
	t        testing.TB
	root     string
	warnings []string
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{t: t, root: t.TempDir()}
	f.restart()
	t.Cleanup(func() { must(t, f.Release()) })
	return f
}

// restart forgets what an agent holds in memory.
func (f *fixture) restart() {
	f.Pod = New(filepath.Join(f.root, "pods", "uid"), claims.NewStore(f.root), func(why reason.Reason, _ string) { f.warnings = append(f.warnings, string(why)) })
	f.host.fstab = filepath.Join(f.root, "fstab")
	f.host.filesTakeWritersLevel = func() bool { return false }
}

func (f *fixture) unprivileged() *fixture {
	f.host.capable = func(int) bool { return false }
	return f
}

func (f *fixture) mounts(r Request) []container.Mount {
	f.t.Helper()
	must(f.t, f.Check(r))
	mounts, _, err := f.Mount(r)
	must(f.t, err)
	return mounts
}

// mount returns the host path of the first mount.
func (f *fixture) mount(r Request) string {
	f.t.Helper()
	return f.mounts(r)[0].HostPath
}

// refuses wants both Check and Mount to fail with that text.
func (f *fixture) refuses(r Request, want string) {
	f.t.Helper()
	_, _, err := f.Mount(r)
	for _, err := range []error{f.Check(r), err} {
		if err == nil || !strings.Contains(err.Error(), want) {
			f.t.Errorf("got %v; want %q", err, want)
		}
	}
}

// mounting returns a request for one volume, "v", at /v.
func mounting(source corev1.VolumeSource) Request {
	pod := &corev1.Pod{}
	pod.Namespace = "default"
	return Request{Pod: pod, Container: &corev1.Container{Name: "app"}, Hash: "aa", Sandbox: "s1"}.and("v", "/v", source)
}

func (r Request) and(name, mountPath string, source corev1.VolumeSource) Request {
	r.Pod.Spec.Volumes = append(r.Pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	r.Container.VolumeMounts = append(r.Container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: mountPath})
	return r
}

func (r Request) sub(subPath string) Request {
	r.Container.VolumeMounts[0].SubPath, r.SubPaths = subPath, []string{subPath}
	return r
}

func (r Request) grouped(group int) Request {
	r.Pod.Spec.SecurityContext = &corev1.PodSecurityContext{FSGroup: new(int64(group))}
	return r
}

// holding takes paths and contents in turn.
func (r Request) holding(pairs ...string) Request {
	r.Files = map[string][]podspec.File{"v": nil}
	for i := 0; i < len(pairs); i += 2 {
		r.Files["v"] = append(r.Files["v"], podspec.File{Path: pairs[i], Data: []byte(pairs[i+1]), Mode: 0o644})
	}
	return r
}

func emptyDir() corev1.VolumeSource {
	return corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
}

func memory() corev1.VolumeSource {
	return corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}
}

func secret() corev1.VolumeSource { return corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{}} }

func claim() corev1.VolumeSource {
	return corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}
}

func hostPath(path string, kind corev1.HostPathType) corev1.VolumeSource {
	return corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path, Type: &kind}}
}

// someGroup is a group that files can be given to: another one if this is the real root.
func someGroup(t *testing.T) int {
	if os.Chown(t.TempDir(), -1, 4242) == nil {
		return 4242
	}
	return os.Getegid()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o600))
}

func wantContent(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %q, %v; want %q", path, got, err, want)
	}
}

func wantMode(t *testing.T, path string, want fs.FileMode) {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	if got := info.Mode() &^ fs.ModeDir; got != want {
		t.Errorf("%s has mode %v; want %v", path, got, want)
	}
}

func wantGroup(t *testing.T, path string, want int) {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	if got := int(info.Sys().(*syscall.Stat_t).Gid); got != want {
		t.Errorf("%s has group %d; want %d", path, got, want)
	}
}

func wantGone(t *testing.T, path string) {
	t.Helper()
	if exists(path) {
		t.Errorf("%s exists", path)
	}
}
