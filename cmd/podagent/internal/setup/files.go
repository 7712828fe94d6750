package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"podagent/internal/host/statefile"
)

// writeFile replaces a file in one step that survives a power cut. It follows a link, and keeps the mode.
func writeFile(path string, content []byte) error {
	mode := fs.FileMode(0o644)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := statefile.Write(path, content); err != nil {
		return err
	}
	return os.Chmod(path, mode)
}

// backupPath is a name beside path that is free, and that containerd imports by no *.toml.
func backupPath(path string) string {
	backup := path + ".before-podagent"
	for n := 2; ; n++ {
		if _, err := os.Lstat(backup); err != nil {
			return backup
		}
		backup = fmt.Sprint(path, ".before-podagent.", n)
	}
}

// restore undoes the writing of f.
func (f *configFile) restore() error {
	if f.original != nil {
		return writeFile(f.path, f.original)
	}
	if err := os.Remove(f.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
