package statefile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// leastJournal is how many bytes of changes even a small value may be followed by.
const leastJournal = 64 << 10

// Journal is a file as Save writes it, followed by a line for each change since.
// Being one file, it is replaced, copied and lost as a whole, so no change can
// meet a value that it was not made for. It is not safe for concurrent use.
type Journal[T any] struct {
	path    string
	version int

	// file is what the last Rewrite left; nil before one, and after a failure.
	file fs.FileInfo
	// The value ends at valueEnd, and the changes at end.
	valueEnd, end int64
	sum           uint32
}

// line is one change. Its sum covers the changes before it too, so that a missing line shows.
type line struct {
	Sum    uint32          `json:"crc32"`
	Change json.RawMessage `json:"change"`
}

// OpenJournal reads a value and then its changes, in order. A last change that a
// crash cut short is left out. Errors are those of Load: any other damage sets the
// whole file aside, since an earlier state would undo what was acknowledged.
// The journal can be written whatever the error.
func OpenJournal[T any](path string, version int) (*Journal[T], []T, error) {
	j := &Journal[T]{path: path, version: version}
	data, err := os.ReadFile(path)
	if err != nil {
		return j, nil, err
	}
	var stored envelope[T]
	decoder := json.NewDecoder(bytes.NewReader(data))
	err = decoder.Decode(&stored)
	var changes []T
	if err == nil && stored.Version == version {
		changes, err = readChanges[T](bytes.TrimPrefix(data[decoder.InputOffset():], []byte("\n")))
	}
	if err := judge(path, stored.Version, version, err); err != nil {
		return j, nil, err
	}
	return j, append([]T{stored.Data}, changes...), nil
}

func readChanges[T any](data []byte) (changes []T, err error) {
	var sum uint32
	for text := range bytes.Lines(data) {
		data = data[len(text):]
		// A power cut leaves zeros in place of the blocks that it kept from the disk.
		if len(data) == 0 && (!bytes.HasSuffix(text, []byte("\n")) || bytes.IndexByte(text, 0) >= 0) {
			break
		}
		var (
			next   line
			change T
		)
		if err = json.Unmarshal(text, &next); err == nil {
			err = json.Unmarshal(next.Change, &change)
		}
		if sum = crc32.Update(sum, crc32.IEEETable, next.Change); err == nil && sum != next.Sum {
			err = errors.New("wrong checksum")
		}
		if err != nil {
			return nil, fmt.Errorf("change %d: %w", len(changes)+1, err)
		}
		changes = append(changes, change)
	}
	return changes, nil
}

// Append reports whether it has put change on the disk. If not, Rewrite must
// follow: the changes have outgrown the value, the disk is nearly full, the file
// is not as this journal left it, or writing failed.
func (j *Journal[T]) Append(change T) bool {
	if j.file == nil {
		return false
	}
	encoded, err := json.Marshal(change)
	sum := crc32.Update(j.sum, crc32.IEEETable, encoded)
	text := fmt.Appendf(nil, "{\"crc32\":%d,\"change\":%s}\n", sum, encoded)
	end := j.end + int64(len(text))
	if err != nil || end-j.valueEnd > max(j.valueEnd, leastJournal) || !j.extend(text) {
		j.file = nil
		return false
	}
	j.end, j.sum = end, sum
	keepRoom(j.path, end)
	return true
}

func (j *Journal[T]) extend(text []byte) bool {
	file, err := os.OpenFile(j.path, os.O_WRONLY, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !os.SameFile(info, j.file) || info.Size() != j.end {
		return false
	}
	// On a full disk the line would take the room that is kept for urgent values.
	var disk unix.Statfs_t
	if unix.Fstatfs(int(file.Fd()), &disk) != nil || disk.Bavail*uint64(disk.Bsize) < uint64(len(text)+2*reserveStep) {
		return false
	}
	if _, err = file.WriteAt(text, j.end); err == nil {
		err = file.Sync()
	}
	// If Rewrite fails too, the change is refused, and a restart must not find it.
	if err != nil && file.Truncate(j.end) == nil {
		_ = file.Sync()
	}
	return err == nil
}

// Rewrite replaces the file with value alone, as Save does, and keeps room for another
// copy in <path>.reserve. An urgent value, such as one that lets space be freed,
// goes there if the disk is full.
func (j *Journal[T]) Rewrite(value T, urgent bool) error {
	j.file = nil
	data, err := encode(j.version, value)
	if err == nil {
		err = writeReserving(j.path, data, urgent)
	}
	if err != nil {
		return err
	}
	if info, err := os.Stat(j.path); err == nil {
		j.file, j.valueEnd, j.end, j.sum = info, int64(len(data)), int64(len(data)), 0
	}
	return nil
}
