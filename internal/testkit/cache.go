package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// cached returns the directory called name in the user's cache. If there is
// none yet, fill writes its content first.
func cached(name string, fill func(dir string) error) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "podagent-test")
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	dir := filepath.Join(cache, name)
	// A lock for each name, so that a long build holds up no other.
	lockFile, partial := dir+".lock", dir+".partial"
	if err := os.WriteFile(lockFile, nil, 0o644); err != nil {
		return "", err
	}
	unlock, err := lock(lockFile)
	if err != nil {
		return "", err
	}
	defer unlock()
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	if err := os.RemoveAll(partial); err != nil {
		return "", err
	}
	if err := os.Mkdir(partial, 0o755); err != nil {
		return "", err
	}
	if err := fill(partial); err != nil {
		return "", err
	}
	return dir, os.Rename(partial, dir)
}

// lock waits until no other process has locked path.
func lock(path string) (unlock func(), err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("cannot lock %s: %w", path, err)
	}
	return func() { _ = file.Close() }, nil
}

// compile builds static programs, of the module that holds source, into dir.
// Its flags are those of `make build`, so that no package is compiled twice.
func compile(source, pattern, dir string, linkerFlags ...string) error {
	build := exec.Command("go", "build", "-tags=grpcnotrace", "-trimpath", "-buildvcs=false", "-ldflags=-s -w "+strings.Join(linkerFlags, " "), "-o", dir+"/", pattern)
	build.Dir = source
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux")
	_, err := output(build)
	return err
}
