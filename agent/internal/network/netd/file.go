package netd

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"podagent/internal/host/statefile"
)

const format = 1

// stored has the shape of a state file. That package would sync it, and set a damaged one aside.
type stored struct {
	Version int    `json:"version"`
	Data    Config `json:"data"`
}

// Save replaces the file in one step. Calls for one path must not overlap.
func Save(path string, c Config) error {
	if err := c.check(); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	data, err := json.Marshal(stored{Version: format, Data: c})
	if err != nil {
		return err
	}
	temporary := path + ".new"
	if err := os.WriteFile(temporary, append(data, '\n'), 0o600); err != nil {
		_ = os.Remove(temporary)
		return err
	}
	return os.Rename(temporary, path)
}

// Load reads what Save wrote. An error may match fs.ErrNotExist or statefile.ErrNewer.
func Load(path string) (Config, error) {
	file, err := os.Open(path)
	if err != nil {
		return Config{}, err
	}
	defer file.Close()
	return decode(file)
}

func decode(file *os.File) (Config, error) {
	data, err := io.ReadAll(file)
	if err != nil {
		return Config{}, err
	}
	var found stored
	switch err = json.Unmarshal(data, &found); {
	case found.Version > format:
		return Config{}, fmt.Errorf("%s was %w (format %d, this one reads %d)", file.Name(), statefile.ErrNewer, found.Version, format)
	case err == nil && found.Version != format:
		err = fmt.Errorf("unknown format %d", found.Version)
	case err == nil:
		err = found.Data.check()
	}
	if err != nil {
		return Config{}, fmt.Errorf("%s is damaged: %w", file.Name(), err)
	}
	return found.Data, nil
}

func (c Config) check() error {
	// On every address, the server would answer the LAN.
	if !c.Listen.IsValid() || c.Listen.Addr().IsUnspecified() || c.Listen.Port() == 0 {
		return errors.New("listen must be one address and a port")
	}
	return nil
}

// follower reads the file when it has changed.
type follower struct {
	path string
	// held is what was last read. While it is open, no later file can have its inode.
	held *os.File
	seen os.FileInfo
	// err is why the file as it is now cannot be used.
	err error
}

// next returns a config only if it is new and good.
func (f *follower) next() (c Config, changed bool) {
	now, err := os.Stat(f.path)
	if err == nil && f.seen != nil && os.SameFile(now, f.seen) && now.Size() == f.seen.Size() && now.ModTime().Equal(f.seen.ModTime()) {
		return Config{}, false
	}
	f.close()
	if f.held, f.err = os.Open(f.path); f.err == nil {
		f.seen, f.err = f.held.Stat()
	}
	if f.err == nil {
		c, f.err = decode(f.held)
	}
	return c, f.err == nil
}

func (f *follower) close() {
	if f.held != nil {
		f.held.Close()
	}
	f.held, f.seen = nil, nil
}
