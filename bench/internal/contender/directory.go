package contender

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"
)

// directory declares each pod by renaming a file into a watched directory.
type directory struct{ watched, staging, marksDir string }

func newDirectory(parent, marksDir string) (directory, error) {
	d := directory{filepath.Join(parent, "manifests"), filepath.Join(parent, "staging"), marksDir}
	return d, errors.Join(os.Mkdir(d.watched, 0o755), os.Mkdir(d.staging, 0o755))
}

func (d directory) Start(_ context.Context, pods ...Pod) (began time.Time, err error) {
	for _, pod := range pods {
		if err := writeJSON(filepath.Join(d.staging, pod.Name+".json"), pod.manifest(d.marksDir)); err != nil {
			return began, err
		}
	}
	began = time.Now()
	for _, pod := range pods {
		if err := os.Rename(filepath.Join(d.staging, pod.Name+".json"), filepath.Join(d.watched, pod.Name+".json")); err != nil {
			return began, err
		}
	}
	return began, nil
}

func (d directory) Edit(ctx context.Context, pod Pod) (time.Time, error) { return d.Start(ctx, pod) }

func (d directory) Clear(context.Context) error {
	files, err := os.ReadDir(d.watched)
	for _, file := range files {
		err = errors.Join(err, os.Remove(filepath.Join(d.watched, file.Name())))
	}
	return err
}

// writeJSON also serves readers of YAML.
func writeJSON(path string, document any) error {
	content, err := json.Marshal(document)
	if err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o644)
}
