//go:build e2e

package dockertools_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"
)

const (
	registryUser     = "alice"
	registryPassword = "s3cret:with-colon"
)

// startRegistry serves one new image on loopback, as <host>/app:1. Its blobs
// go through serveBlob, if that is not nil.
func startRegistry(t *testing.T, private bool, serveBlob func(http.ResponseWriter, *http.Request, []byte)) (host string) {
	t.Helper()
	var layer, compressed bytes.Buffer
	content := make([]byte, 1<<20)
	rand.Read(content)
	archive := tar.NewWriter(&layer)
	must(t, archive.WriteHeader(&tar.Header{Name: "data", Size: int64(len(content)), Mode: 0o644}))
	must(t, errorOf(archive.Write(content)))
	must(t, archive.Close())
	zipper := gzip.NewWriter(&compressed)
	must(t, errorOf(zipper.Write(layer.Bytes())))
	must(t, zipper.Close())

	digest := func(blob []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(blob)) }
	config := fmt.Appendf(nil, `{"architecture":%q,"os":"linux","config":{},"rootfs":{"type":"layers","diff_ids":[%q]}}`,
		runtime.GOARCH, digest(layer.Bytes()))
	const manifestType = "application/vnd.docker.distribution.manifest.v2+json"
	manifest := fmt.Appendf(nil, `{"schemaVersion":2,"mediaType":%q,
		"config":{"mediaType":"application/vnd.docker.container.image.v1+json","size":%d,"digest":%q},
		"layers":[{"mediaType":"application/vnd.docker.image.rootfs.diff.tar.gzip","size":%d,"digest":%q}]}`,
		manifestType, len(config), digest(config), compressed.Len(), digest(compressed.Bytes()))
	files := map[string][]byte{
		"/v2/":                                        []byte("{}"),
		"/v2/app/manifests/1":                         manifest,
		"/v2/app/manifests/" + digest(manifest):       manifest,
		"/v2/app/blobs/" + digest(config):             config,
		"/v2/app/blobs/" + digest(compressed.Bytes()): compressed.Bytes(),
	}

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Docker-Distribution-Api-Version", "registry/2.0")
		if user, password, _ := r.BasicAuth(); private && (user != registryUser || password != registryPassword) {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			registryError(w, http.StatusUnauthorized, "UNAUTHORIZED")
			return
		}
		file, ok := files[r.URL.Path]
		if !ok {
			registryError(w, http.StatusNotFound, "MANIFEST_UNKNOWN")
			return
		}
		if strings.Contains(r.URL.Path, "/manifests/") {
			w.Header().Set("Content-Type", manifestType)
			w.Header().Set("Docker-Content-Digest", digest(file))
		}
		w.Header().Set("Content-Length", strconv.Itoa(len(file)))
		if serveBlob != nil && strings.Contains(r.URL.Path, "/blobs/") {
			serveBlob(w, r, file)
			return
		}
		_, _ = w.Write(file)
	}))
	host = server.Listener.Addr().String()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
		// It is absent unless the test pulled it and left it.
		_ = exec.Command("docker", "rmi", host+"/app:1").Run()
	})
	return host
}

func registryError(w http.ResponseWriter, status int, code string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"errors":[{"code":%q,"message":%q}]}`, code, strings.ToLower(code))
}
