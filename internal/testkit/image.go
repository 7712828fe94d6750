package testkit

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"podagent/internal/testkit/isolate"
)

const imageName = "podagent-test"

var buildOnce = sync.OnceValues(buildImage)

// Image returns the reference of the test image, which holds internal/testkit/demo.
func Image(t testing.TB) string {
	t.Helper()
	image, err := BuildImage()
	if err != nil {
		t.Fatal(err)
	}
	return image
}

// BuildImage is Image for programs. The tag is a hash of the image's sources,
// so it is built only when the engine does not have it yet.
func BuildImage() (string, error) {
	image, err := buildOnce()
	if err != nil {
		return "", fmt.Errorf("cannot build the test image: %w", err)
	}
	return image, nil
}

// demoSource returns the directory of the image's program, and the image's tag.
func demoSource() (dir, tag string, err error) {
	root, err := repoRoot()
	if err != nil {
		return "", "", err
	}
	dir = filepath.Join(root, "internal", "testkit", "demo")
	tag, err = hashSources(dir)
	return dir, tag, err
}

func buildImage() (string, error) {
	source, tag, err := demoSource()
	if err != nil {
		return "", err
	}
	image := imageName + ":" + tag
	if !isolate.Outside() {
		return image, nil // Each private runtime imports it.
	}

	// A second process must not move the tag under the first one's tests.
	unlock, err := lock(source)
	if err != nil {
		return "", err
	}
	defer unlock()
	if id, err := docker("images", "--quiet", image); err != nil || id != "" {
		return image, err
	}
	return image, compileInto(image, source)
}

func compileInto(image, source string) error {
	context, err := os.MkdirTemp("", imageName)
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(context) }()

	if err := compile(source, ".", context); err != nil {
		return err
	}
	_, err = docker("build", "--quiet", "--force-rm", "--tag", image, "--file", filepath.Join(source, "Dockerfile"), context)
	return err
}

// hashSources digests the files of dir that a build reads.
func hashSources(dir string) (string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	hash.Write([]byte(runtime.Version() + runtime.GOARCH))
	for _, entry := range entries {
		name := entry.Name()
		if !slices.Contains([]string{"Dockerfile", "go.mod"}, name) && filepath.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			continue
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return "", err
		}
		hash.Write(fmt.Appendf(nil, "%s %d %s", name, len(content), content))
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:6]), nil
}
