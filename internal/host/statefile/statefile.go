// Package statefile keeps small files that must survive a crash or a power cut.
package statefile

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

var (
	// ErrDamaged marks a file that could not be decoded and was set aside.
	ErrDamaged = errors.New("damaged state file")
	// ErrNewer marks a file in a format that only a later release knows.
	ErrNewer = errors.New("written by a newer release")
)

// DamagedSuffix ends the name of a file that was set aside.
const DamagedSuffix = ".damaged"

type envelope[T any] struct {
	Version int `json:"version"`
	Data    T   `json:"data"`
}

// Write replaces path with data, mode 0600. When it returns nil the content is
// on the disk; a crash before that leaves the old content whole. Writes to one
// path must not overlap.
func Write(path string, data []byte) error { return replace(path, contentOf(data)) }

// content writes a file from its start.
type content func(io.Writer) error

func contentOf(data []byte) content {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

func (c content) writeTo(file *os.File) error {
	buffer := bufio.NewWriter(file)
	return cmp.Or(c(buffer), buffer.Flush())
}

func replace(path string, data content) error {
	// A fixed name, so that crashes cannot pile up temporary files.
	temporary := path + ".new"
	if err := writeSynced(temporary, data); err != nil {
		_ = os.Remove(temporary)
		return err
	}
	if err := os.Rename(temporary, path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

func writeSynced(path string, data content) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err = data.writeTo(file); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// SyncDir makes the creation, renaming and removal of dir's entries durable.
func SyncDir(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// Save writes value as JSON, marked with the version of its format.
func Save[T any](path string, version int, value T) error {
	data, err := encode(version, value)
	if err != nil {
		return err
	}
	return Write(path, data)
}

func encode[T any](version int, value T) ([]byte, error) {
	data, err := json.Marshal(envelope[T]{Version: version, Data: value})
	return append(data, '\n'), err
}

// Load reads what Save wrote. A missing file matches fs.ErrNotExist. One that
// cannot be decoded is renamed to <path>.damaged and matches ErrDamaged.
func Load[T any](path string, version int) (T, error) {
	var none T
	data, err := os.ReadFile(path)
	if err != nil {
		return none, err
	}
	var stored envelope[T]
	// Decoding goes on after a type mismatch, so Version is set whatever Data holds.
	err = json.Unmarshal(data, &stored)
	if err := judge(path, stored.Version, version, err); err != nil {
		return none, err
	}
	return stored.Data, nil
}

// judge returns nil for a file that was decoded and has the wanted version, and sets a damaged one aside.
func judge(path string, found, version int, err error) error {
	switch {
	case found > version:
		return fmt.Errorf("%s was %w (format %d, this one reads %d): upgrade podagent", path, ErrNewer, found, version)
	case err == nil && found == version:
		return nil
	case err == nil:
		err = fmt.Errorf("unknown format %d", found)
	}
	aside := path + DamagedSuffix
	if renameErr := os.Rename(path, aside); renameErr != nil {
		return fmt.Errorf("%w %s (%w), and cannot set it aside: %w", ErrDamaged, path, err, renameErr)
	}
	return fmt.Errorf("%w, set aside as %s: %w", ErrDamaged, aside, err)
}
