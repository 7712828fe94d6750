package statefile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
)

// ErrOlder marks a journal in an earlier format, which is left as it is.
var ErrOlder = errors.New("written by an earlier release")

var errChecksum = errors.New("wrong checksum")

// OpenJournal hands each value to read, in no order. A last line that a crash cut short is left
// out. Errors are ErrOlder and those of Load: any other damage, or an error of read, sets the whole
// file aside, since an earlier state would undo what was acknowledged. The journal can be written
// whatever the error.
func OpenJournal(path string, version int, read func(Record) error) (*Journal, error) {
	j := &Journal{path: path, version: version}
	file, err := os.Open(path)
	if err != nil {
		return j, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return j, err
	}
	var first envelope[struct{}]
	decoder := json.NewDecoder(file)
	switch err = decoder.Decode(&first); {
	case first.Version > 0 && first.Version < version:
		return j, ErrOlder
	case err == nil && first.Version == version:
		j.layout = layout{extents: map[string]extent{}, end: decoder.InputOffset() + 1}
		if err = j.replay(bufio.NewReader(io.NewSectionReader(file, j.end, info.Size()))); err == nil {
			err = j.readValues(file, read)
		}
	}
	// A disk that does not answer has not been shown to hold damage.
	if _, unreadable := errors.AsType[*os.PathError](err); unreadable {
		return j, err
	}
	if err = judge(path, first.Version, version, err); err == nil && !j.unclean {
		j.file = info
	}
	return j, err
}

// replay finds the present values.
func (j *Journal) replay(lines *bufio.Reader) error {
	whole, erased := false, map[int64]bool{}
	for number := 2; ; number++ {
		text, err := lines.ReadBytes('\n')
		if err == nil {
			_, err = lines.Peek(1)
		}
		switch last := errors.Is(err, io.EOF); {
		case err != nil && !last:
			return err
		case last && torn(text) && !whole:
			return io.ErrUnexpectedEOF
		case last && torn(text):
			return nil
		}
		start := j.end
		extents, length, err := j.readHeader(text)
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
		for _, old := range j.add(extents, start+length) {
			j.unclean = j.unclean || !erased[old.offset]
		}
		if j.end != start+int64(len(text)) {
			return fmt.Errorf("line %d: wrong length", number)
		}
		for _, listed := range extents {
			if value, present := j.extents[listed.Key]; present {
				erased[value.offset] = len(bytes.TrimSpace(text[value.offset-start:][:value.Size])) == 0
			}
		}
		whole = whole || len(extents) == 0
	}
}

// torn is for a file's last line. A power cut leaves zeros in place of the blocks that it kept from the disk.
func torn(line []byte) bool {
	return !bytes.HasSuffix(line, []byte("\n")) || bytes.IndexByte(line, 0) >= 0
}

func (j *Journal) readHeader(line []byte) (extents []extent, length int64, err error) {
	var head header
	decoder := json.NewDecoder(bytes.NewReader(line))
	if err := decoder.Decode(&head); err != nil {
		return nil, 0, err
	}
	if j.sum = crc32.Update(j.sum, crc32.IEEETable, head.Records); j.sum != head.Sum {
		return nil, 0, errChecksum
	}
	err = json.Unmarshal(head.Records, &extents)
	return extents, decoder.InputOffset(), err
}

func (j *Journal) readValues(file *os.File, read func(Record) error) error {
	for key, at := range j.extents {
		value := make([]byte, at.Size)
		_, err := file.ReadAt(value, at.offset)
		if err == nil && crc32.ChecksumIEEE(value) != at.Sum {
			err = errChecksum
		}
		if err == nil {
			err = read(Record{key, value})
		}
		if err != nil {
			return fmt.Errorf("%q: %w", key, err)
		}
	}
	return nil
}
