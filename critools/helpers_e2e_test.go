//go:build e2e

package critools

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"podagent/agent/container"
	"podagent/internal/testkit"
)

func TestMain(m *testing.M) { os.Exit(testkit.RunWithContainerd(m)) }

// onContainerd is a Runtime whose pods are removed when the test ends.
func onContainerd(t *testing.T, socket string) *Runtime {
	t.Helper()
	r := open(t, Options{Endpoint: socket, Owner: t.TempDir()})
	t.Cleanup(func() {
		ctx := context.Background()
		for _, pod := range must(r.ListPods(ctx, ""))(t) {
			for _, sandbox := range pod.Sandboxes {
				check(t, r.RemovePod(ctx, sandbox.ID))
			}
		}
		if left, _ := os.ReadDir(logRoot(r.options.Owner)); len(left) > 0 {
			t.Errorf("logs outlive their pods: %v", left)
		}
	})
	return r
}

func startDemo(t *testing.T, r *Runtime, sandbox container.ID, line string) container.ID {
	t.Helper()
	config := appConfig()
	config.ImageID, config.Args = must(r.ImageStatus(t.Context(), testkit.Image(t)))(t).ID, strings.Fields(line)
	id := must(r.CreateContainer(t.Context(), sandbox, config))(t)
	check(t, r.StartContainer(t.Context(), id))
	return id
}

func tarOf(t *testing.T, files map[string][]byte) []byte {
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	for name, content := range files {
		check(t, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))}))
		must(archive.Write(content))(t)
	}
	check(t, archive.Close())
	return buffer.Bytes()
}

// importImage makes an image of the demo program with other settings.
func importImage(t *testing.T, r *Runtime, settings ocispec.ImageConfig) string {
	name := "contract/" + strings.ToLower(rand.Text()) + ":1"
	layer := tarOf(t, map[string][]byte{"demo": must(os.ReadFile(testkit.DemoProgram(t)))(t)})
	settings.Entrypoint = []string{"/demo"}
	path := filepath.Join(t.TempDir(), "image.tar")
	check(t, os.WriteFile(path, tarOf(t, map[string][]byte{
		"layer.tar": layer,
		"config.json": fmt.Appendf(nil, `{"architecture":%q,"os":"linux","rootfs":{"type":"layers","diff_ids":["sha256:%x"]},"config":%s}`,
			runtime.GOARCH, sha256.Sum256(layer), must(json.Marshal(settings))(t)),
		"manifest.json": fmt.Appendf(nil, `[{"Config":"config.json","RepoTags":[%q],"Layers":["layer.tar"]}]`, name),
	}), 0o600))
	testkit.Ctr(t, "images", "import", path)
	testkit.Eventually(t, "CRI takes up the image", func() bool {
		_, err := r.ImageStatus(t.Context(), name)
		return err == nil
	})
	return name
}
