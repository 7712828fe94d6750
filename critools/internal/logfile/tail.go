package logfile

import (
	"io"
	"os"
)

const blockSize = 64 << 10

// seekTail finds the file in which the last lines of them all begin, and
// positions it there. It reads from the end, as a file may be huge.
func seekTail(files []*os.File, lines int) (first int, err error) {
	last := true
	for i := len(files) - 1; i >= 0; i-- {
		start := int64(-1)
		err := backwards(files[i], func(end int64, endsLine bool) bool {
			// The last record belongs to the last line, finished or not.
			if !last && endsLine {
				lines--
			}
			if last = false; lines <= 0 {
				start = end
			}
			return start < 0
		})
		if err != nil {
			return 0, err
		}
		if start >= 0 {
			_, err := files[i].Seek(start, io.SeekStart)
			return i, err
		}
	}
	return 0, nil
}

// backwards visits the complete records of a file, last first, until visit returns false.
func backwards(file *os.File, visit func(end int64, endsLine bool) bool) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	buffer := make([]byte, blockSize+longestHeader)
	end := int64(-1)
	for blockEnd := info.Size(); blockEnd > 0; blockEnd -= blockSize {
		offset := max(blockEnd-blockSize, 0)
		block := buffer[:min(blockEnd+longestHeader, info.Size())-offset]
		if _, err := file.ReadAt(block, offset); err != nil {
			return err
		}
		for at := blockEnd - offset; at > 0; at-- {
			if block[at-1] != '\n' {
				continue
			}
			if end >= 0 && !visit(end, endsLine(block[at:])) {
				return nil
			}
			end = offset + at
		}
		if offset == 0 && end >= 0 {
			visit(end, endsLine(block))
		}
	}
	return nil
}
