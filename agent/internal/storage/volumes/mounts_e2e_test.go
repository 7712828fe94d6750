//go:build e2e

package volumes

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"podagent/agent/internal/storage/volumes/fstree"
	"podagent/agent/internal/storage/volumes/mounttest"
)

func (f *fixture) wantMounts(want int) {
	f.t.Helper()
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(resolveExisting(f.dir)))
	if err != nil || len(mounts) != want {
		f.t.Errorf("%d mounts, %v; want %d", len(mounts), err, want)
	}
}

func sized(limit string) Request {
	source := memory()
	source.EmptyDir.SizeLimit = new(resource.MustParse(limit))
	return mounting(source)
}

func wantSize(t *testing.T, dir string, want int64) {
	t.Helper()
	if size, _, err := tmpfsUsage(dir); err != nil || size != want {
		t.Errorf("its size is %d, %v; want %d", size, err, want)
	}
}

func TestMemoryVolume(t *testing.T) {
	mounttest.Run(t, func() {
		f, content := newFixture(t), strings.Repeat("x", 1<<20+1)
		dir := f.mount(sized("1Mi"))
		wantMode(t, dir, 0o777)
		if err := os.WriteFile(dir+"/big", []byte(content), 0o600); !errors.Is(err, unix.ENOSPC) {
			t.Errorf("writing past the limit: %v", err)
		}
		write(t, f.mount(sized("4Mi"))+"/big", content)

		dryRun := sized("2Mi")
		dryRun.DryRun = true
		wantSize(t, f.mount(dryRun), 4<<20)
		wantSize(t, f.mount(sized("2Mi")), 2<<20)
		dryRun.Pod = sized("1Mi").Pod
		f.refuses(dryRun, "more than the new sizeLimit")
		if wantContent(t, f.mount(sized("1Mi"))+"/big", content); len(f.warnings) != 1 {
			t.Errorf("warned of %q", f.warnings)
		}
		f.wantMounts(1)

		// As after a reboot, but with the same sandbox.
		f.mount(sized("2Mi").grouped(someGroup(t)))
		must(t, unix.Unmount(dir, 0))
		f.restart()
		wantSize(t, f.mount(sized("2Mi").grouped(someGroup(t))), 2<<20)
		wantMode(t, dir, os.ModeSetgid|0o777)
	})
}

func TestEditOfTheMedium(t *testing.T) {
	mounttest.Run(t, func() {
		f, onDisk, inMemory := newFixture(t), mounting(emptyDir()), mounting(memory())
		inMemory.Hash = "bb"
		disk := f.mount(onDisk)
		write(t, disk+"/file", "disk")
		ram := f.mount(inMemory)
		write(t, ram+"/file", "ram")
		wantContent(t, disk+"/file", "disk")

		must(t, f.Sweep(nil))
		wantContent(t, f.mount(inMemory)+"/file", "ram")
		f.mount(onDisk)
		must(t, f.Sweep(map[Key]bool{onDisk.key(): true, inMemory.key(): true}))
		wantContent(t, ram+"/file", "ram")
		must(t, f.Sweep(map[Key]bool{onDisk.key(): true}))
		f.wantMounts(0)

		f.mount(inMemory)
		must(t, f.Sweep(map[Key]bool{onDisk.key(): true}))
		f.mount(onDisk)
		f.wantMounts(0)
	})
}

func TestSubPath(t *testing.T) {
	mounttest.Run(t, func() {
		for _, source := range []corev1.VolumeSource{emptyDir(), memory(), claim(), hostPath(t.TempDir(), "")} {
			f := newFixture(t)
			volume := f.mount(mounting(source))
			must(t, os.Chmod(volume, os.ModeSetgid|0o775))
			r := mounting(source)
			write(t, f.mount(r.sub("a/b"))+"/file", "1")
			wantMode(t, volume+"/a", os.ModeSetgid|0o775)
			wantMode(t, volume+"/a/b", os.ModeSetgid|0o775)

			must(t, os.Symlink("a/b", volume+"/relative"))
			must(t, os.Symlink(volume+"/a", volume+"/absolute"))
			for _, subPath := range []string{"a/b/file", "relative/file", "absolute/b/file"} {
				wantContent(t, f.mount(r.sub(subPath)), "1")
			}
			must(t, unix.Mkfifo(volume+"/fifo", 0o600))
			wantMode(t, f.mount(r.sub("fifo")), os.ModeNamedPipe|0o600)

			outside := t.TempDir()
			must(t, os.Symlink(outside+"/new", volume+"/dangling"))
			must(t, os.Symlink("loop", volume+"/loop"))
			for _, subPath := range []string{"dangling", "dangling/x", "loop", "loop/x", "a/b/file/x"} {
				if _, _, err := f.Mount(r.sub(subPath)); err == nil {
					t.Errorf("%q was mounted", subPath)
				}
			}
			wantGone(t, outside+"/new")

			bound := f.mount(r.sub("a/b"))
			must(t, os.Rename(volume+"/a", volume+"/moved"))
			must(t, os.Symlink(outside, volume+"/a"))
			wantContent(t, bound+"/file", "1")

			f.restart()
			must(t, f.Release())
			f.wantMounts(0)
		}
	})
}

// swapping exchanges a directory in the volume with a symlink to outside until it is stopped.
func swapping(t *testing.T, volume, outside string) (stop func()) {
	must(t, os.Mkdir(volume+"/dir", 0o700))
	target, err := filepath.Rel(volume, outside)
	must(t, err)
	must(t, os.Symlink(target, volume+"/link"))
	var stopped atomic.Bool
	var swapper sync.WaitGroup
	swapper.Go(func() {
		for !stopped.Load() {
			if err := unix.Renameat2(unix.AT_FDCWD, volume+"/dir", unix.AT_FDCWD, volume+"/link", unix.RENAME_EXCHANGE); err != nil {
				t.Error(err)
				return
			}
		}
	})
	return func() { stopped.Store(true); swapper.Wait() }
}

func TestSymlinkSwappedInMeanwhile(t *testing.T) {
	mounttest.Run(t, func() {
		f, outside := newFixture(t), t.TempDir()
		write(t, outside+"/private", "")
		defer swapping(t, f.mount(mounting(emptyDir())), outside)()
		r := mounting(emptyDir()).grouped(someGroup(t))
		for i, mounted := 0, 0; mounted < 300; i++ {
			r.Sandbox += "+"
			if mounts, _, err := f.Mount(r.sub([]string{"dir", "dir/" + strconv.Itoa(i%16)}[i%2])); err == nil {
				mounted++
				wantGone(t, mounts[0].HostPath+"/private")
			} else if i > 100_000 {
				t.Fatal(err)
			}
		}
		if found, _ := names(outside); len(found) != 1 {
			t.Errorf("outside the volume are %q", found)
		}
		wantMode(t, outside, 0o700)
		wantMode(t, outside+"/private", 0o600)
	})
}

func TestDeletionSparesBoundData(t *testing.T) {
	mounttest.Run(t, func() {
		f, data := newFixture(t), t.TempDir()
		write(t, data+"/part/precious", "1")
		r := mounting(hostPath(data, "")).sub("part")
		f.mount(r)
		f.mount(r)
		f.wantMounts(1)
		if err := fstree.RemoveAll(f.dir); !errors.Is(err, fstree.ErrMounted) {
			t.Errorf("deleting without Release: %v", err)
		}
		f.restart()
		must(t, f.Sweep(nil))
		f.wantMounts(0)
		wantGone(t, f.containerPath(r.key()))

		foreign := f.containerPath(r.key(), "files", "foreign")
		must(t, os.MkdirAll(foreign, 0o700))
		mounttest.Bind(t, data, foreign)
		if err := f.Sweep(nil); !errors.Is(err, fstree.ErrMounted) {
			t.Errorf("sweeping past a mount of someone else's: %v", err)
		}
		wantContent(t, data+"/part/precious", "1")
	})
}

func TestFSGroupCrossesNoMount(t *testing.T) {
	mounttest.Run(t, func() {
		f, other := newFixture(t), t.TempDir()
		write(t, other+"/file", "")
		dir := f.mount(mounting(claim()))
		write(t, dir+"/file", "")
		must(t, os.Mkdir(dir+"/dir", 0o700))
		mounttest.Bind(t, other, dir+"/dir")
		mounttest.Bind(t, other+"/file", dir+"/file")
		wantMode(t, f.mount(mounting(claim()).grouped(someGroup(t))), os.ModeSetgid|0o777)
		wantMode(t, other, 0o700)
		wantMode(t, other+"/file", 0o600)
	})
}

func TestSharedRootDirectory(t *testing.T) {
	mounttest.Run(t, func() {
		f, disk := newFixture(t), t.TempDir()
		write(t, disk+"/precious", "1")
		r := mounting(claim()).sub("part").and("ram", "/ram", memory())
		r.Container.VolumeMounts[0].MountPropagation = new(corev1.MountPropagationHostToContainer)
		f.refuses(r, "mount --make-rshared")

		mounttest.Bind(t, f.root, f.root)
		must(t, unix.Mount("", f.root, "", unix.MS_SHARED, ""))
		mount := f.mounts(r)[0]
		if mount.Propagation != corev1.MountPropagationHostToContainer {
			t.Errorf("its propagation is %q", mount.Propagation)
		}
		late := f.claims.Path("default", "data") + "/part/late"
		must(t, os.Mkdir(late, 0o700))
		mounttest.Bind(t, disk, late)
		wantContent(t, mount.HostPath+"/late/precious", "1")

		must(t, f.Release())
		f.wantMounts(0)
		must(t, fstree.RemoveAll(f.dir))
		wantContent(t, late+"/precious", "1")
	})
}

func TestDiskInFstabIsUsedOnceMounted(t *testing.T) {
	mounttest.Run(t, func() {
		f, point := newFixture(t), t.TempDir()
		write(t, f.host.fstab, "UUID=1 "+point+" ext4 defaults\n")
		r := mounting(hostPath(point+"/db", corev1.HostPathDirectoryOrCreate))
		f.refuses(r, "not mounted")
		mounttest.Bind(t, t.TempDir(), point)
		f.mount(r)
	})
}

func TestContainersMountTogether(t *testing.T) {
	mounttest.Run(t, func() {
		f, group := newFixture(t), someGroup(t)
		var starts sync.WaitGroup
		for i := range 8 {
			r := mounting(memory()).sub("a/b").and("data", "/data", claim()).grouped(group)
			r.Container.Name = strconv.Itoa(i % 4)
			starts.Go(func() {
				if _, _, err := f.Mount(r); err != nil {
					t.Error(err)
				}
			})
		}
		starts.Wait()
		f.wantMounts(5)
	})
}

func TestMountThatTheRuntimeWouldNotSeeIsRefused(t *testing.T) {
	mounttest.Run(t, func() {
		machine, sandboxed := t.TempDir(), t.TempDir()
		mounttest.Bind(t, machine, machine)
		must(t, unix.Mount("", machine, "", unix.MS_SHARED, ""))
		mounttest.Bind(t, machine, sandboxed)
		must(t, unix.Mount("", sandboxed, "", unix.MS_SLAVE, ""))
		must(t, checkMountsAreSeen(machine+"/pod"))
		if checkMountsAreSeen(sandboxed+"/pod") == nil {
			t.Error("a mount that stays in the agent's namespace is accepted")
		}
	})
}
