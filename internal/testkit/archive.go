package testkit

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// demoArchive returns the test image as `docker save` would write it, with the
// given name and default command. It follows the Dockerfile of internal/demo,
// and needs no Docker.
func demoArchive(name string, command ...string) (archive []byte, id string, err error) {
	program, _, err := demoProgram()
	if err != nil {
		return nil, "", err
	}
	content, err := os.ReadFile(program)
	if err != nil {
		return nil, "", err
	}
	layer, err := tarOf(tarEntry{"demo", 0o755, content}, tarEntry{"tmp/", 0o1777, nil})
	if err != nil {
		return nil, "", err
	}
	words, err := json.Marshal(command)
	if err != nil {
		return nil, "", err
	}
	config := fmt.Appendf(nil, `{"architecture":%q,"os":"linux","rootfs":{"type":"layers","diff_ids":["sha256:%x"]},
		"config":{"Entrypoint":["/demo"],"Cmd":%s,"Env":["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"]}}`,
		runtime.GOARCH, sha256.Sum256(layer), words)
	manifest := fmt.Appendf(nil, `[{"Config":"config.json","RepoTags":[%q],"Layers":["layer.tar"]}]`, name)
	archive, err = tarOf(tarEntry{"layer.tar", 0o644, layer}, tarEntry{"config.json", 0o644, config}, tarEntry{"manifest.json", 0o644, manifest})
	return archive, fmt.Sprintf("sha256:%x", sha256.Sum256(config)), err
}

// DemoArchive returns the test image under a name with a tag, for a runtime to load.
func DemoArchive(name string, command ...string) ([]byte, error) {
	archive, _, err := demoArchive(name, command...)
	return archive, err
}

// DemoProgram returns the path of the test image's program.
func DemoProgram(t testing.TB) string {
	t.Helper()
	path, _, err := demoProgram()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func demoProgram() (path, tag string, err error) {
	source, tag, err := demoSource()
	if err != nil {
		return "", "", err
	}
	dir, err := cached("demo-"+tag, func(dir string) error { return compile(source, ".", dir) })
	return filepath.Join(dir, "demo"), tag, err
}

// tarEntry is a directory if its name ends in a slash.
type tarEntry struct {
	name    string
	mode    int64
	content []byte
}

func tarOf(entries ...tarEntry) ([]byte, error) {
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	for _, entry := range entries {
		header := tar.Header{Typeflag: tar.TypeReg, Name: entry.name, Mode: entry.mode, Size: int64(len(entry.content))}
		if strings.HasSuffix(entry.name, "/") {
			header.Typeflag = tar.TypeDir
		}
		if err := archive.WriteHeader(&header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(entry.content); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return buffer.Bytes(), err
}
