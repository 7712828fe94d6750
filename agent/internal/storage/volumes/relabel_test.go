package volumes

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/internal/storage/volumes/selinux"
	"podagent/agent/internal/storage/volumes/transfer"
	"podagent/internal/kinds/relabel"
	"podagent/internal/runtimes/anonvolumes"
)

const (
	sharedLabel  = "system_u:object_r:container_file_t:s0"
	privateLabel = sharedLabel + ":c1,c2"
)

func labelling(t *testing.T) *fixture {
	kernels := selinux.Attribute
	selinux.Attribute = "user.selinux"
	t.Cleanup(func() { selinux.Attribute = kernels })
	return newFixture(t)
}

func (r Request) labelled(label string) Request {
	r.MountLabel = label
	return r
}

func (r Request) asking(option relabel.Option) Request {
	r.Pod.Annotations = map[string]string{relabel.Annotation: relabel.Entry("app", "/v", option)}
	return r.labelled(privateLabel)
}

func (f *fixture) wantLabel(want selinux.Label, paths ...string) {
	f.t.Helper()
	for _, path := range paths {
		if got := selinux.Of(path); got != want || !exists(path) {
			f.t.Errorf("%s has the label %q; want %q", path, got, want)
		}
	}
}

func (f *fixture) fileIn(dir, name string) string {
	path := filepath.Join(dir, name)
	must(f.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(f.t, os.WriteFile(path, nil, 0o600))
	return path
}

func TestPodsFilesFollowItsSandbox(t *testing.T) {
	f := labelling(t)
	r := mounting(emptyDir())
	mounts := f.mounts(r)
	dir, message := mounts[0].HostPath, mounts[1].HostPath
	file := f.fileIn(dir, "a/b")
	f.wantLabel("", dir, message)
	for _, label := range []string{privateLabel, sharedLabel + ":c3,c4"} {
		f.mounts(r.labelled(label))
		f.wantLabel(selinux.Label(label), dir, file, message)
	}

	r.Pod.Spec.Containers = []corev1.Container{{SecurityContext: &corev1.SecurityContext{SELinuxOptions: &corev1.SELinuxOptions{Level: "s0:c9"}}}}
	r.DryRun = true
	f.mounts(r.labelled(privateLabel))
	f.wantLabel(sharedLabel+":c3,c4", dir)
	r.DryRun = false
	f.mounts(r.labelled(privateLabel))
	f.wantLabel(sharedLabel, dir, file)
}

func TestProjectedFilesAreLabelled(t *testing.T) {
	f := labelling(t)
	secret := corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{}}
	dir := f.mount(mounting(secret).holding("a/b", "1").labelled(privateLabel))
	f.wantLabel(privateLabel, dir, filepath.Join(dir, "a/b"), f.mount(mounting(secret).holding("key", "1").sub("key").labelled(privateLabel)))
}

func TestClaimIsSharedAndWalkedOnce(t *testing.T) {
	f := labelling(t)
	r := mounting(corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "db"}})
	dir, outside := f.mount(r), f.fileIn(t.TempDir(), "outside")
	old := f.fileIn(dir, "a/old")
	must(t, os.Symlink(outside, filepath.Join(dir, "link")))
	f.mount(r.labelled(privateLabel))
	f.wantLabel(sharedLabel, dir, old)

	later := f.fileIn(dir, "later")
	f.restart()
	f.mount(r.labelled("other_u:object_r:container_file_t:s0:c3,c4"))
	f.wantLabel("", later, outside)
}

func TestClaimHasItsPodsLevelWhereNewFilesWould(t *testing.T) {
	f := labelling(t)
	if got := f.SandboxLevel("default"); got != "" {
		t.Errorf("pods have the level %q for no reason", got)
	}
	f.host.filesTakeWritersLevel = func() bool { return true }
	// Stored files have these.
	if got := f.SandboxLevel("default") + " " + f.SandboxLevel("shop"); got != "s0:c637,c705 s0:c467,c884" {
		t.Errorf("got the levels %s", got)
	}
	r := mounting(corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "db"}})
	file := f.fileIn(f.mount(r.labelled(sharedLabel+":c3,c4")), "a")
	f.wantLabel(privateLabel, f.mount(r.labelled(privateLabel)), file)
}

func TestHostPathIsRelabelledOnlyOnRequest(t *testing.T) {
	f := labelling(t)
	dir := t.TempDir()
	file := f.fileIn(dir, "a")
	r := mounting(corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: dir}})
	f.mount(r.labelled(privateLabel))
	f.wantLabel("", dir, file)
	f.mount(r.asking(relabel.Private))
	f.wantLabel(privateLabel, dir, file)
	must(t, f.Refresh(r.asking(relabel.Shared)))
	f.wantLabel(sharedLabel, dir, file)

	f.mount(mounting(corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: f.root}}).asking(relabel.Shared))
	f.wantLabel("", f.root)
	if !slices.Equal(f.warnings, []string{"NotRelabelled"}) {
		t.Errorf("warnings: %q", f.warnings)
	}
}

func TestWhatBelongsToTheHost(t *testing.T) {
	f := newFixture(t)
	link := filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink("/usr", link))
	for want, paths := range map[bool][]string{
		true:  {"/", "/usr", "/usr/share/zoneinfo", "/etc", "/etc/passwd", "/var", "/var/lib", "/var/log", "/run", "/home", "/home/ann", "/tmp", "/dev/null", link, f.root + "/tokens"},
		false: {"/srv/www", "/etc/nginx", "/home/ann/site", "/var/lib/app", "/var/log/app", "/mnt/data", "/usr2"},
	} {
		for _, path := range paths {
			if f.belongsToHost(path) != want {
				t.Errorf("%s: got %v", path, !want)
			}
		}
	}
}

func TestMovedDataGetsTheLabelOfItsNewPlace(t *testing.T) {
	f := labelling(t)
	source, volume := filepath.Join(t.TempDir(), "anonymous"), t.TempDir()
	f.fileIn(source, "a/b")
	must(t, selinux.Label(privateLabel).Apply(source))
	must(t, selinux.Label(sharedLabel).Apply(volume))
	must(t, withMove(anonvolumes.Shadow{Source: source, Volume: volume, SubPath: "data"}, func(move transfer.Move) error {
		_, err := move.Run()
		return err
	}))
	f.wantLabel(sharedLabel, filepath.Join(volume, "data"), filepath.Join(volume, "data/a/b"))
}
