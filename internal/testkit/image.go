package testkit

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
)

const imageName = "podagent-test"

var buildOnce = sync.OnceValues(buildImage)

// Image returns the reference of the test image, which holds internal/demo.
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

func buildImage() (string, error) {
	root, err := repoRoot()
	if err != nil {
		return "", err
	}
	source := filepath.Join(root, "internal", "demo")
	tag, err := hashSources(source)
	if err != nil {
		return "", err
	}
	image := imageName + ":" + tag

	// A second process must not move the tag under the first one's tests.
	lock, err := os.Open(source)
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", fmt.Errorf("cannot lock %s: %w", source, err)
	}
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

	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", filepath.Join(context, "demo"), ".")
	build.Dir = source
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux")
	if _, err := output(build); err != nil {
		return err
	}
	_, err = docker("build", "--quiet", "--force-rm", "--tag", image, "--file", filepath.Join(source, "Dockerfile"), context)
	return err
}

func hashSources(dir string) (string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	hash.Write([]byte(runtime.Version() + runtime.GOARCH))
	for _, entry := range entries {
		name := entry.Name()
		if name != "Dockerfile" && filepath.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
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
