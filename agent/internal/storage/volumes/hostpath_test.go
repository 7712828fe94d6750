package volumes

import (
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
)

func TestHostPathTypes(t *testing.T) {
	for _, test := range []struct {
		kind          corev1.HostPathType
		path, refusal string
		made          os.FileMode
	}{
		{corev1.HostPathUnset, "new/dir", "", 0o755},
		{corev1.HostPathUnset, "file", "", 0},
		{corev1.HostPathUnset, "dangling/dir", "waited for", 0},
		{corev1.HostPathDirectoryOrCreate, "new", "", 0o755},
		{corev1.HostPathDirectoryOrCreate, "file", "is not of type", 0},
		{corev1.HostPathFileOrCreate, "new", "", 0o644},
		{corev1.HostPathFileOrCreate, "new/file", "waited for", 0},
		{corev1.HostPathFile, "file", "", 0},
		{corev1.HostPathFile, "new", "waited for", 0},
		{corev1.HostPathFile, ".", "is not of type File", 0},
		{corev1.HostPathDirectory, ".", "", 0},
		{corev1.HostPathDirectory, "new", "waited for", 0},
		{corev1.HostPathDirectory, "file", "is not of type Directory", 0},
		{corev1.HostPathSocket, "socket", "", 0},
		{corev1.HostPathSocket, "new", "waited for", 0},
		{corev1.HostPathSocket, "file", "is not of type Socket", 0},
		{corev1.HostPathCharDev, "new", "waited for", 0},
		{corev1.HostPathCharDev, "file", "is not of type CharDevice", 0},
		{corev1.HostPathBlockDev, "null", "is not of type BlockDevice", 0},
	} {
		t.Run(string(test.kind)+" "+test.path, func(t *testing.T) {
			f, host := newFixture(t), t.TempDir()
			write(t, host+"/file", "")
			must(t, unix.Mknod(host+"/socket", unix.S_IFSOCK|0o600, 0))
			must(t, os.Symlink(os.DevNull, host+"/null"))
			must(t, os.Symlink("nowhere", host+"/dangling"))
			r := mounting(hostPath(host+"/"+test.path, test.kind))
			_ = f.Check(r)
			wantGone(t, host+"/new")
			if test.refusal != "" {
				f.refuses(r, test.refusal)
				return
			}
			if path := f.mount(r); test.made != 0 {
				wantMode(t, path, test.made)
			}
			f.mount(r)
			var want []string
			if test.kind == corev1.HostPathUnset && test.made != 0 {
				want = []string{"HostPathCreated"}
			}
			if !slices.Equal(f.warnings, want) {
				t.Errorf("warned of %q; want %q", f.warnings, want)
			}
		})
	}
}

func TestDeviceIsNotMounted(t *testing.T) {
	link := t.TempDir() + "/by-id"
	must(t, os.Symlink(os.DevNull, link))
	r := mounting(hostPath(link, corev1.HostPathCharDev))
	r.Container.VolumeMounts[0].ReadOnly = true
	mounts, devices, err := newFixture(t).Mount(r)
	must(t, err)
	if want := []container.Device{{HostPath: os.DevNull, ContainerPath: "/v", ReadOnly: true}}; !slices.Equal(devices, want) || len(mounts) != 1 {
		t.Errorf("got %v and %v; want the device and the termination file", devices, mounts)
	}
}

func TestFileInADirectoryThatThePodMakes(t *testing.T) {
	dir := t.TempDir() + "/new"
	newFixture(t).mount(mounting(hostPath(dir+"/file", corev1.HostPathFileOrCreate)).and("dir", "/d", hostPath(dir, corev1.HostPathDirectoryOrCreate)))
	wantMode(t, dir+"/file", 0o644)
}

func TestNothingIsMadeWhileADiskIsAwaited(t *testing.T) {
	disk := t.TempDir() + "/disk"
	newFixture(t).refuses(mounting(hostPath(disk+"/cache", corev1.HostPathUnset)).and("disk", "/d", hostPath(disk, corev1.HostPathDirectory)), "waited for")
	wantGone(t, disk)
}

func TestDiskInFstabIsAwaited(t *testing.T) {
	f, base := newFixture(t), t.TempDir()
	disk := base + "/data disk"
	must(t, os.Mkdir(disk, 0o700))
	write(t, f.host.fstab, "# x "+base+" ext4\nx "+base+" ext4 noauto\nUUID=1 "+base+`/data\040disk/ ext4 nofail 0 2`+"\n")
	f.refuses(mounting(hostPath(disk, corev1.HostPathDirectory)), "not mounted")
	f.refuses(mounting(hostPath(disk+"/db", corev1.HostPathDirectoryOrCreate)), "not mounted")
	must(t, os.MkdirAll(f.root+"/claims/default", 0o700))
	must(t, os.Symlink(disk, f.claims.Path("default", "data")))
	f.refuses(mounting(claim()), "not mounted")

	f.mount(mounting(hostPath(base+"/elsewhere", corev1.HostPathDirectoryOrCreate)))
	write(t, disk+"/in use", "")
	f.mount(mounting(hostPath(disk, corev1.HostPathDirectory)))
}
