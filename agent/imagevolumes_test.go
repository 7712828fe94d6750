package agent_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"podagent/agent"
	"podagent/agent/container"
	"podagent/agent/container/fake"
	"podagent/agent/internal/storage/volumes/mounttest"
	"podagent/internal/testkit"
)

const onClaim = "volumes: [{name: data, persistentVolumeClaim: {claimName: db}}]"

// aboveVolume mounts the volume data at /srv/db, above its image's VOLUME.
func aboveVolume(image, mount string) string {
	return fmt.Sprintf("containers: [{name: c, image: %s, volumeMounts: [{name: data, mountPath: /srv/db, %s}]}]", image, mount)
}

// storage is a world whose image app:1 has VOLUME /srv/db/data and one inside that.
type storage struct {
	*world
	volumes fake.ImageVolumes
	claim   string
}

func storageScenario(t *testing.T, name string, test func(s *storage)) {
	t.Run(name, func(t *testing.T) {
		scenario(t, func(w *world) {
			s := &storage{world: w, claim: filepath.Join(w.config.RootDir, "claims/default/db")}
			s.volumes = fake.ImageVolumes{Paths: []string{"/srv/db/data/", "/srv/db/data/wal", "/cache"}, Dir: w.TempDir()}
			w.runtime.SetImageVolumes("app:1", s.volumes)
			w.Cleanup(s.unmountAll)
			test(s)
		})
	})
}

func (s *storage) unmountAll() {
	mounts, err := testkit.MountsUnder(filepath.Dir(s.config.RootDir))
	s.must(err)
	for _, mount := range mounts {
		_ = unix.Unmount(mount, unix.MNT_DETACH)
	}
}

// inherit starts the pods as an agent would that leaves their volumes hidden.
func (s *storage) inherit(manifests string) {
	hidden := s.volumes
	hidden.Untold = true
	s.runtime.SetImageVolumes("app:1", hidden)
	s.post(manifests)
	s.restart(func() { s.runtime.SetImageVolumes("app:1", s.volumes) })
}

// at returns where a path in a running container is on the host.
func (s *storage) at(pod, path string) string {
	s.Helper()
	status := s.running(pod, "c")
	mounts := s.runtime.Config(status.ID).Mounts
	if status.Anonymous != nil {
		for _, shadow := range *status.Anonymous {
			mounts = append(slices.Clip(mounts), container.Mount{HostPath: shadow.Source, ContainerPath: shadow.ContainerPath})
		}
	}
	var innermost container.Mount
	for _, mount := range mounts {
		if strings.HasPrefix(path+"/", mount.ContainerPath+"/") && len(mount.ContainerPath) > len(innermost.ContainerPath) {
			innermost = mount
		}
	}
	return innermost.HostPath + strings.TrimPrefix(path, innermost.ContainerPath)
}

func (s *storage) write(path, content string) {
	s.Helper()
	s.must(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o600)))
}

func (s *storage) holds(path, want string) {
	s.Helper()
	if got, err := os.ReadFile(path); string(got) != want {
		s.Fatalf("%s holds %q, %v; want %q", path, got, err, want)
	}
}

func (s *storage) commit(pod string) {
	s.write(s.at(pod, "/srv/db/data/table"), "rows")
	s.write(s.at(pod, "/srv/db/data/wal/1"), "log")
}

func (s *storage) committedIn(dir string) {
	s.Helper()
	s.holds(dir+"/table", "rows")
	s.holds(dir+"/wal/1", "log")
}

func (s *storage) onlyPod() string {
	s.Helper()
	pods := s.listing()
	if len(pods) != 1 {
		s.Fatalf("pods: %+v", pods)
	}
	return pods[0].Name
}

func TestAnImagesVolumeBelowAMountIsInThatMount(t *testing.T) {
	mounttest.Run(t, func() {
		for name, volume := range map[string]string{
			"claim": "persistentVolumeClaim: {claimName: db}", "emptyDir": "emptyDir: {}", "memory": "emptyDir: {medium: Memory}",
			"hostPath": fmt.Sprintf("hostPath: {path: %q}", t.TempDir()),
		} {
			for _, mount := range []string{"", "subPath: one"} {
				if mount != "" && name != "claim" {
					continue
				}
				storageScenario(t, name+" "+mount, func(s *storage) {
					s.post(pod("db", "volumes: [{name: data, "+volume+"}], "+aboveVolume("app:1", mount)))
					s.commit("db")
					s.exit("db", "c", 1)
					s.committedIn(s.at("db", "/srv/db/data"))
				})
			}
		}
		storageScenario(t, "read-only", func(s *storage) {
			s.post(pod("db", onClaim+", "+aboveVolume("app:1", "readOnly: true")))
			for _, mount := range s.runtime.Config(s.running("db", "c").ID).Mounts {
				if strings.HasPrefix(mount.ContainerPath, "/srv") && !mount.ReadOnly {
					s.Errorf("%s is writable", mount.ContainerPath)
				}
			}
			s.write(s.claim+"/data/table", "rows")
			s.holds(s.at("db", "/srv/db/data/table"), "rows")
		})
		storageScenario(t, "seeded once", func(s *storage) {
			s.volumes.Seed = func(dir string) error {
				return errors.Join(os.WriteFile(dir+"/seed", []byte("image"), 0o644), os.Chmod(dir, 0o750))
			}
			s.runtime.SetImageVolumes("app:1", s.volumes)
			s.post(pod("db", onClaim+", "+aboveVolume("app:1", "")))
			s.holds(s.claim+"/data/seed", "image")
			if info, err := os.Stat(s.claim + "/data"); err != nil || info.Mode().Perm() != 0o750 {
				s.Errorf("the directory is %v, %v", info.Mode(), err)
			}
			s.write(s.claim+"/data/seed", "changed")
			s.exit("db", "c", 1)
			s.holds(s.at("db", "/srv/db/data/seed"), "changed")
			s.expect("db/c db/c", "")
		})
		storageScenario(t, "symlinks", func(s *storage) {
			outside := s.TempDir()
			s.post(pod("db", onClaim+", "+aboveVolume("app:2", "")))
			s.must(os.Symlink(outside, s.claim+"/data"))
			s.post(pod("db", onClaim+", "+aboveVolume("app:1", "")))
			s.expectStatus("db", corev1.PodRunning, "FailedMount", `VOLUME "/srv/db/data": it leads out of the volume`)
			s.expect("db/c", "")
			s.must(errors.Join(os.Remove(s.claim+"/data"), os.Mkdir(s.claim+"/real", 0o777), os.Symlink("real", s.claim+"/data")))
			s.pass(5 * time.Second)
			s.commit("db")
			s.committedIn(s.claim + "/real")
			if entries, _ := os.ReadDir(outside); len(entries) > 0 {
				s.Errorf("outside the claim: %v", entries)
			}
		})
	})
}

func TestHiddenDataReachesItsVolumeWhenTheContainerIsReplaced(t *testing.T) {
	mounttest.Run(t, func() {
		for name, replace := range map[string]func(s *storage, mount string){
			"crash":   func(s *storage, _ string) { s.exit("db", "c", 1) },
			"restart": func(s *storage, _ string) { s.restartPod("db", false) },
			"edit":    func(s *storage, mount string) { s.post(pod("db", onClaim+", "+aboveVolume("app:2", mount))) },
			"reboot": func(s *storage, _ string) {
				s.restart(func() {
					s.runtime.Exit(s.running("db", "c").ID, 255)
					s.runtime.Exit(s.running("db", container.SandboxName).ID, 255)
					s.unmountAll()
				})
			},
			"reset": func(s *storage, _ string) {
				s.restart(func() { s.must(agent.Reset(s.Context(), s.runtime, s.config.RootDir, func(string) {})) })
			},
			"removal": func(s *storage, mount string) {
				s.send(agent.Delete, pod("db", onClaim+", "+aboveVolume("app:1", mount)))
				s.post(pod("db", onClaim+", "+aboveVolume("app:2", mount)))
			},
		} {
			for mount, dir := range map[string]string{"": "/data", "subPath: one": "/one/data"} {
				// A subPath differs only where the mount that the agent made for it is gone.
				if mount != "" && name != "reboot" && name != "edit" {
					continue
				}
				storageScenario(t, name+" "+mount, func(s *storage) {
					s.inherit(pod("db", onClaim+", "+aboveVolume("app:1", mount)))
					s.commit("db")
					s.pass(time.Minute)
					s.expect("db/c", "")
					s.expectEvent("VolumeHidden", s.claim+dir)
					replace(s, mount)
					s.pass(time.Minute)
					s.committedIn(s.claim + dir)
					s.committedIn(s.at("db", "/srv/db/data"))
				})
			}
		}
		deployment := func(image string) string {
			return "{apiVersion: apps/v1, kind: Deployment, metadata: {name: db}, spec: {selector: {matchLabels: {app: db}}, " +
				"template: {metadata: {labels: {app: db}}, spec: {" + onClaim + ", " + aboveVolume(image, "") + "}}}}"
		}
		for name, edit := range map[string]string{"rollout": "app:2", "rollout that cannot start": "app:2, command: [/no-such-program]"} {
			storageScenario(t, name, func(s *storage) {
				s.inherit(deployment("app:1"))
				s.pass(time.Minute)
				old := s.running(s.onlyPod(), "c")
				s.commit(s.onlyPod())
				s.runtime.Intercept(func(_ context.Context, call fake.Call) error {
					if _, err := os.Stat(s.claim + "/data/table"); call.Method == "StartContainer" && err != nil {
						s.Errorf("%s starts without the data", call.Pod)
					}
					return nil
				})
				s.post(deployment(edit))
				s.pass(time.Minute)
				if started := s.runtime.StartedContainers(); len(started) != 2 || (s.running(s.onlyPod(), "c").Image == old.Image) == (edit == "app:2") {
					s.Fatalf("started %v, and %s runs", started, s.onlyPod())
				}
				s.committedIn(s.at(s.onlyPod(), "/srv/db/data"))
			})
		}
		storageScenario(t, "another pod waits", func(s *storage) {
			s.inherit(pod("db", onClaim+", "+aboveVolume("app:1", "")))
			s.commit("db")
			s.post(pod("next", onClaim+", "+aboveVolume("app:1", "")))
			s.expectStatus("next", corev1.PodPending, "VolumeHidden", "default/db")
			s.send(agent.Delete, pod("db", onClaim+", "+aboveVolume("app:1", "")))
			s.pass(time.Minute)
			s.committedIn(s.at("next", "/srv/db/data"))
		})
	})
}

func TestHiddenDataOverwritesNothing(t *testing.T) {
	mounttest.Run(t, func() {
		db := pod("db", onClaim+", "+aboveVolume("app:1", ""))
		crash := func(s *storage) (id string) {
			id = string(s.running("db", "c").ID[:12])
			s.exit("db", "c", 1)
			s.pass(time.Minute)
			return id
		}
		storageScenario(t, "the claim has files there", func(s *storage) {
			s.inherit(db)
			s.commit("db")
			s.write(s.claim+"/data/table", "older")
			aside := s.claim + "/data.saved-" + crash(s)
			s.holds(s.at("db", "/srv/db/data/table"), "older")
			s.committedIn(aside)
			s.expectEvent("VolumeDataSetAside", aside)
		})
		storageScenario(t, "two hide one place", func(s *storage) {
			s.volumes.Paths = []string{"/a/data", "/b/data"}
			s.inherit(pod("db", onClaim+", containers: [{name: c, image: app:1, volumeMounts: [{name: data, mountPath: /a}, {name: data, mountPath: /b}]}]"))
			s.write(s.at("db", "/a/data/table"), "a")
			s.write(s.at("db", "/b/data/table"), "b")
			s.write(s.claim+"/data/table", "older")
			aside := s.claim + "/data.saved-" + crash(s)
			s.holds(aside+"/table", "b")
			s.holds(aside+"-2/table", "a")
		})
		storageScenario(t, "a symlink leads out", func(s *storage) {
			s.inherit(db)
			s.commit("db")
			outside := s.TempDir()
			s.must(os.Symlink(outside, s.claim+"/data"))
			aside := s.config.RootDir + "/rescued/" + crash(s) + "/srv/db/data"
			s.committedIn(aside)
			s.expectEvent("VolumeDataSetAside", aside)
			if entries, _ := os.ReadDir(outside); len(entries) > 0 {
				s.Errorf("outside the claim: %v", entries)
			}
		})
		storageScenario(t, "an init container leaves the place to the main one", func(s *storage) {
			s.volumes.Seed = func(dir string) error { return os.WriteFile(dir+"/seed", []byte("image"), 0o644) }
			s.inherit(pod("db", onClaim+", "+aboveVolume("app:1", "")+
				", initContainers: [{name: init, image: app:1, args: [exit, '0'], volumeMounts: [{name: data, mountPath: /srv/db}]}]"))
			s.commit("db")
			crash(s)
			s.committedIn(s.claim + "/data")
		})
		storageScenario(t, "another disk, at first too small", func(s *storage) {
			s.must(os.MkdirAll(s.claim, 0o777))
			s.must(unix.Mount("tmpfs", s.claim, "tmpfs", 0, "size=64k"))
			s.inherit(db)
			s.commit("db")
			from, big := filepath.Dir(s.at("db", "/srv/db/data/table")), strings.Repeat("x", 1<<20)
			s.write(from+"/big", big)
			s.must(errors.Join(os.Link(from+"/table", from+"/twin"), os.Symlink("/etc", from+"/link"), unix.Mkfifo(from+"/pipe", 0o640),
				os.Truncate(from+"/big", 1<<30), os.Chmod(from, 0o700)))
			crash(s)
			s.expect("db/c", "")
			s.expectStatus("db", corev1.PodRunning, "VolumeDataNotMoved", "is safe in")
			s.restart(func() { s.must(unix.Mount("", s.claim, "", unix.MS_REMOUNT, "size=4m")) })
			s.committedIn(s.at("db", "/srv/db/data"))
			s.write(s.claim+"/data/table", "more rows")
			s.holds(s.claim+"/data/twin", "more rows")
			for name, want := range map[string]fs.FileMode{"": fs.ModeDir | 0o700, "link": fs.ModeSymlink | 0o777, "pipe": fs.ModeNamedPipe | 0o640, "big": 0o600} {
				if info, err := os.Lstat(s.claim + "/data/" + name); err != nil || info.Mode() != want || (name == "big" && info.Size() != 1<<30) {
					s.Errorf("%q is %+v, %v", name, info, err)
				}
			}
		})
		// What an agent leaves that is killed while it copies, after that, and while it moves the copy in.
		for name, left := range map[string]map[string]string{
			"copying": {".data.copying-ID/table": "ro"},
			"copied":  {"data.saved-ID/table": "rows", "data.saved-ID/wal/1": "log"},
			"moving":  {"data/table": "rows", ".data.moving-ID/wal/1": "log"},
		} {
			storageScenario(t, "killed "+name, func(s *storage) {
				s.must(os.MkdirAll(s.claim, 0o777))
				s.must(unix.Mount("tmpfs", s.claim, "tmpfs", 0, ""))
				s.inherit(db)
				s.commit("db")
				id := s.running("db", "c").ID
				s.restart(func() {
					s.runtime.Exit(id, 1)
					for path, content := range left {
						s.write(filepath.Join(s.claim, strings.Replace(path, "ID", string(id[:12]), 1)), content)
					}
				})
				s.committedIn(s.at("db", "/srv/db/data"))
				if entries, _ := os.ReadDir(s.claim); len(entries) != 1 {
					s.Errorf("the claim has %v", entries)
				}
			})
		}
	})
}
