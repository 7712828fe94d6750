package testkit

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"podagent/internal/testkit/isolate"
)

// The login that a private registry asks for.
const (
	RegistryUser     = "alice"
	RegistryPassword = "s3cret:with-colon"
)

// StartRegistry serves one new image on loopback, as <host>/app:1, which
// holds no program. Its blobs go through serveBlob, if that is not nil.
func StartRegistry(t testing.TB, private bool, serveBlob func(http.ResponseWriter, *http.Request, []byte)) (host string) {
	t.Helper()
	return Registry{Private: private, ServeBlob: serveBlob}.Start(t)
}

// Registry describes a registry with one image, which no engine has yet.
type Registry struct {
	// Private asks for RegistryUser and RegistryPassword.
	Private bool
	// Runnable puts the test image's program in the image, as /demo.
	Runnable bool
	// Refuse may return an HTTP status with which to answer for the manifest; zero serves it.
	Refuse func() int
	// ServeBlob may write the blobs itself.
	ServeBlob func(http.ResponseWriter, *http.Request, []byte)
}

// Start serves the image on loopback, as <host>/app:1, until the test ends.
func (registry Registry) Start(t testing.TB) (host string) {
	t.Helper()
	var programs []tarEntry
	if registry.Runnable {
		program, err := os.ReadFile(DemoProgram(t))
		if err != nil {
			t.Fatal(err)
		}
		programs = append(programs, tarEntry{"demo", 0o755, program, 0})
	}
	layer, compressed, err := randomLayer(programs)
	if err != nil {
		t.Fatalf("cannot make an image layer: %v", err)
	}
	digest := func(blob []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(blob)) }
	config := fmt.Appendf(nil, `{"architecture":%q,"os":"linux","config":{},"rootfs":{"type":"layers","diff_ids":[%q]}}`,
		runtime.GOARCH, digest(layer))
	const manifestType = "application/vnd.docker.distribution.manifest.v2+json"
	manifest := fmt.Appendf(nil, `{"schemaVersion":2,"mediaType":%q,
		"config":{"mediaType":"application/vnd.docker.container.image.v1+json","size":%d,"digest":%q},
		"layers":[{"mediaType":"application/vnd.docker.image.rootfs.diff.tar.gzip","size":%d,"digest":%q}]}`,
		manifestType, len(config), digest(config), len(compressed), digest(compressed))
	files := map[string][]byte{
		"/v2/":                                  []byte("{}"),
		"/v2/app/manifests/1":                   manifest,
		"/v2/app/manifests/" + digest(manifest): manifest,
		"/v2/app/blobs/" + digest(config):       config,
		"/v2/app/blobs/" + digest(compressed):   compressed,
	}

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Docker-Distribution-Api-Version", "registry/2.0")
		if user, password, _ := r.BasicAuth(); registry.Private && (user != RegistryUser || password != RegistryPassword) {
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
			if registry.Refuse != nil {
				if status := registry.Refuse(); status != 0 {
					registryError(w, status, strings.ToUpper(strings.ReplaceAll(http.StatusText(status), " ", "")))
					return
				}
			}
			w.Header().Set("Content-Type", manifestType)
			w.Header().Set("Docker-Content-Digest", digest(file))
		}
		w.Header().Set("Content-Length", strconv.Itoa(len(file)))
		if registry.ServeBlob != nil && strings.Contains(r.URL.Path, "/blobs/") {
			registry.ServeBlob(w, r, file)
			return
		}
		_, _ = w.Write(file)
	}))
	host = server.Listener.Addr().String()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
		// It is absent unless the test pulled it and left it.
		if shared != nil {
			_, _ = shared.Ctr("images", "remove", host+"/app:1")
		} else if ownsDocker || isolate.Outside() {
			_, _ = docker("rmi", host+"/app:1")
		}
	})
	return host
}

// randomLayer returns a layer that no engine has yet, plain and compressed.
func randomLayer(others []tarEntry) (plain, compressed []byte, err error) {
	content := make([]byte, 1<<20)
	rand.Read(content)
	if plain, err = tarOf(append(others, tarEntry{"data", 0o644, content, 0})...); err != nil {
		return nil, nil, err
	}
	var zipped bytes.Buffer
	zipper, err := gzip.NewWriterLevel(&zipped, gzip.NoCompression)
	if err != nil {
		return nil, nil, err
	}
	_, err = zipper.Write(plain)
	err = errors.Join(err, zipper.Close())
	return plain, zipped.Bytes(), err
}

func registryError(w http.ResponseWriter, status int, code string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, `{"errors":[{"code":%q,"message":%q}]}`, code, strings.ToLower(code))
}
