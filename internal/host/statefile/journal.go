package statefile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"iter"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// leastJournal is the size up to which a file is never written anew to shed what was replaced.
const leastJournal = 64 << 10

// Journal keeps JSON values by key in one file, at a cost that follows the size of each change.
//
// After the version, the file has a line for each transaction: a header, and then the values that
// it lists, each after a space. A value that is replaced or deleted is overwritten with spaces where
// it stands, so no secret lingers. The lines that Rewrite wrote end with one that lists nothing.
//
// Being one file, it is replaced, copied and lost as a whole. It is not safe for concurrent use.
type Journal struct {
	path    string
	version int

	// file is nil when only Rewrite can go on.
	file fs.FileInfo
	// unclean is set while the file may hold a value that it should not.
	unclean bool
	layout
}

// Record is a value by its key. An empty value deletes the key.
type Record struct {
	Key string
	// Value is on one line, as json.Marshal writes it.
	Value json.RawMessage
}

// header begins a line. Its sum covers the headers before it too, so that a missing line shows.
type header struct {
	Sum     uint32          `json:"crc32"`
	Records json.RawMessage `json:"records"`
}

// extent is what a header says of one value, and where that is.
type extent struct {
	Key  string `json:"key"`
	Size int64  `json:"size,omitempty"`
	Sum  uint32 `json:"crc32,omitempty"`

	offset int64
}

// layout says where a file has its present values.
type layout struct {
	extents map[string]extent
	// needed is about what a file with only those would take.
	needed, end int64
	sum         uint32
}

// add takes in a line whose values begin at start, and returns the values that it replaces.
func (l *layout) add(extents []extent, start int64) (replaced []extent) {
	const overhead = 80
	for _, next := range extents {
		if old, had := l.extents[next.Key]; had {
			replaced, l.needed = append(replaced, old), l.needed-old.Size-int64(len(old.Key))-overhead
			delete(l.extents, old.Key)
		}
		if next.Size > 0 {
			next.offset = start + 1
			l.extents[next.Key], start, l.needed = next, next.offset+next.Size, l.needed+next.Size+int64(len(next.Key))+overhead
		}
	}
	l.end = start + 1
	return replaced
}

// line returns the text of a transaction, which it takes in as add does.
func (l *layout) line(records ...Record) (text []byte, replaced []extent) {
	extents, size := make([]extent, len(records)), 1
	for i, record := range records {
		extents[i] = extent{Key: record.Key, Size: int64(len(record.Value)), Sum: crc32.ChecksumIEEE(record.Value)}
		size += 1 + len(record.Value)
	}
	// Strings and numbers always encode.
	listed, _ := json.Marshal(extents)
	l.sum = crc32.Update(l.sum, crc32.IEEETable, listed)
	text = fmt.Appendf(nil, `{"crc32":%d,"records":%s}`, l.sum, listed)
	replaced, text = l.add(extents, l.end+int64(len(text))), slices.Grow(text, size)
	for _, record := range records {
		if len(record.Value) > 0 {
			text = append(append(text, ' '), record.Value...)
		}
	}
	return append(text, '\n'), replaced
}

// Has reports whether the file has a value for key. It means nothing once Append has failed.
func (j *Journal) Has(key string) bool { return j.extents[key].Size > 0 }

// Unclean reports whether Rewrite should be called even with nothing changed: the file may hold
// a change that was refused, or a value that a crash kept from being erased.
func (j *Journal) Unclean() bool { return j.unclean }

// Abandon has the next write be a Rewrite.
func (j *Journal) Abandon() { j.file = nil }

// Append reports whether it has put records on the disk, all or none. If not, Rewrite must follow:
// most of the file is no longer needed, the disk is nearly full, the file is not as this journal
// left it, or writing failed.
func (j *Journal) Append(records []Record) bool {
	known, start := j.file, j.end
	if j.file = nil; known == nil {
		return false
	}
	text, replaced := j.line(records...)
	if len(j.extents) == 0 || j.end > 2*j.needed+leastJournal {
		return false
	}
	file, err := os.OpenFile(j.path, os.O_WRONLY, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !os.SameFile(info, known) || info.Size() != start || !extend(file, text, start) {
		return false
	}
	// Only now that their successors are on the disk. The next sync takes the spaces there.
	for _, old := range replaced {
		j.unclean = j.unclean || erase(file, old.offset, old.Size) != nil
	}
	if !j.unclean {
		j.file = known
	}
	// A rewrite has a line for each value, so it may be the longer.
	keepRoom(j.path, j.end, max(j.end, j.needed))
	return true
}

func extend(file *os.File, text []byte, end int64) bool {
	// On a full disk the line would take the room that is kept for urgent values.
	var disk unix.Statfs_t
	if unix.Fstatfs(int(file.Fd()), &disk) != nil || disk.Bavail*uint64(disk.Bsize) < uint64(len(text)+2*reserveStep) {
		return false
	}
	_, err := file.WriteAt(text, end)
	if err == nil {
		err = file.Sync()
	}
	// If Rewrite fails too, the change is refused, and a restart must not find it.
	if err != nil && file.Truncate(end) == nil {
		_ = file.Sync()
	}
	return err == nil
}

// erase writes spaces, which JSON ignores.
func erase(file *os.File, offset, size int64) error {
	_, err := file.WriteAt(bytes.Repeat([]byte(" "), int(size)), offset)
	return err
}

// Rewrite replaces the file with records alone, as Save does, and keeps room for another
// copy in <path>.reserve. Urgent records, such as those that let space be freed, go
// there if the disk is full. It holds one record at a time, and may go over them twice.
func (j *Journal) Rewrite(records iter.Seq[Record], urgent bool) error {
	// A failure may come after the new file has taken the place of the old.
	j.file, j.unclean = nil, true
	err := writeReserving(j.path, urgent, func(w io.Writer) error {
		text, err := encode(j.version, struct{}{})
		j.layout = layout{extents: map[string]extent{}, end: int64(len(text))}
		for record := range records {
			if _, err = w.Write(text); err != nil {
				return err
			}
			text, _ = j.line(record)
		}
		last, _ := j.line()
		_, failure := w.Write(append(text, last...))
		return cmp.Or(err, failure)
	})
	if err != nil {
		return err
	}
	j.file, _ = os.Stat(j.path)
	j.unclean = false
	return nil
}
