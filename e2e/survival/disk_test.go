//go:build e2e

package survival

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// fill uses up the root directory's blocks, and with inodes set those too.
// Only then does tmpfs refuse a new directory, as a full disk does.
func (r rig) fill(inodes bool) {
	r.Helper()
	dir := filepath.Join(r.Root, "filler")
	r.Must(os.MkdirAll(dir, 0o700))
	for _, content := range [][]byte{make([]byte, 1<<20), nil} {
		for err := error(nil); !errors.Is(err, syscall.ENOSPC); {
			var file *os.File
			if file, err = os.CreateTemp(dir, ""); err == nil {
				_, err = file.Write(content)
				r.Must(file.Close())
			}
			if !errors.Is(err, syscall.ENOSPC) {
				r.Must(err)
			}
		}
		if !inodes {
			return
		}
	}
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	for name, inodes := range map[string]bool{"no blocks": false, "no blocks or inodes": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.mountTmpfs(r.Root, "size=4m,nr_inodes=500")
			r.WriteFile("filed.yaml", r.pod("filed", "one"))
			r.Start()
			r.Apply(configMap("settings", "kept") + r.pod("steady", "one") +
				r.podWith("crasher", "volumes: [{name: settings, configMap: {name: settings}}],",
					"args: [cat, /value, '--', serve], volumeMounts: [{name: settings, mountPath: /settings}, {name: settings, mountPath: /value, subPath: value}]") +
				r.podWith("hog", "volumes: [{name: data, emptyDir: {}}],", `args: [fill, /data/big, "1", "--", serve], env: [{name: MESSAGE, value: fat}], volumeMounts: [{name: data, mountPath: /data}]`))
			r.awaitGreeting("filed", "one")
			r.awaitGreeting("hog", "fat")
			undisturbed := r.witness("steady")
			refused := func() {
				t.Helper()
				r.fill(inodes)
				r.Call(http.StatusInsufficientStorage, "POST", "/manifests", r.pod("steady", "two")+r.pod("refused", "one"))
				if status := r.Status("refused"); status.Phase != "" {
					t.Fatalf("a refused post made a pod: %+v", status)
				}
			}

			refused()
			r.crash("crasher")
			r.Kill()
			r.fill(inodes)
			r.Start()
			refused()
			r.Get("/healthz")
			r.crash("crasher")
			if count := r.Status("crasher").ContainerStatuses[0].RestartCount; count != 2 {
				t.Errorf("the restart count is %d; want 2", count)
			}
			r.awaitGreeting("steady", "one")

			// A file's pod cannot get its own files, but says so and starts when it can.
			r.fill(inodes)
			r.WriteFile("waiting.yaml", r.pod("waiting", "one"))
			r.AwaitBody("/pods/default/waiting", "no space left on device")

			// Deletes are stored even though another program takes all that they free.
			for _, object := range []string{configMap("settings", ""), r.pod("crasher", "")} {
				r.fill(inodes)
				r.Call(http.StatusOK, "DELETE", "/manifests?wait=3m", object)
			}
			refused()
			r.Call(http.StatusOK, "DELETE", "/pods/default/hog", "")
			r.Kill()
			r.Start()
			r.Eventually("the hog is gone", func() bool { return len(r.containers("hog", "crasher")) == 0 && len(r.stateFiles("/big")) == 0 })
			r.Post(configMap("fits", fmt.Sprint("in what the hog left", strings.Repeat(".", 100_000))))

			r.Must(os.RemoveAll(filepath.Join(r.Root, "filler")))
			r.awaitGreeting("waiting", "one")
			undisturbed()
			r.Apply(r.pod("steady", "two"))
			r.awaitGreeting("steady", "two")
			r.Eventually("every record is stored, the system pod's too", func() bool { return len(r.stateFiles("/pod.json")) == 4 && len(r.stateFiles(".new")) == 0 })
			if damaged := r.stateFiles(".damaged"); len(damaged) > 0 {
				t.Errorf("the full disk damaged %q", damaged)
			}
		})
	}
}
