package logfile

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"podagent/agent/container"
	"podagent/internal/common/backoff"
)

const (
	// A follower looks for more this often, and asks about the container at every askEvery-th look in vain.
	pollInterval = 100 * time.Millisecond
	askEvery     = 5
	// stampFormat has a fixed width, so that the text lines up.
	stampFormat = "2006-01-02T15:04:05.000000000Z07:00"
)

// Log is an open log. It is read once.
type Log struct {
	path    string
	options container.LogOptions
	// files is what is left to read, oldest first. Its last is followed.
	files []*os.File

	reader *bufio.Reader
	// unfinished is the start of a record that is still being written.
	unfinished []byte
	// midLine is set after a fragment, and dropping while its line is too old.
	midLine, dropping bool
}

// Open fixes where the reading begins. A log with no file yet is empty.
func Open(path string, options container.LogOptions) (*Log, error) {
	l := &Log{path: path, options: options, reader: bufio.NewReaderSize(nil, blockSize)}
	// In this order, a rotation in between shows as one file under both names.
	for _, name := range []string{path, rotated(path)} {
		file, err := os.Open(name)
		if unlessMissing(err) != nil {
			l.Close()
			return nil, err
		}
		switch {
		case err != nil:
		case len(l.files) > 0 && isFile(l.files[0], name):
			file.Close()
		default:
			l.files = append([]*os.File{file}, l.files...)
		}
	}
	if options.Tail != nil {
		first, err := seekTail(l.files, *options.Tail)
		if err != nil {
			l.Close()
			return nil, err
		}
		l.drop(first)
	}
	return l, nil
}

// Close frees the files.
func (l *Log) Close() { l.drop(len(l.files)) }

func (l *Log) drop(oldest int) {
	for _, file := range l.files[:oldest] {
		file.Close()
	}
	l.files = l.files[oldest:]
}

func isFile(file *os.File, path string) bool {
	held, _ := file.Stat()
	named, err := os.Stat(path)
	return err == nil && os.SameFile(held, named)
}

// Copy writes the text to out. A follower goes on until ctx ends, or until
// writing says that the container can write no more.
func (l *Log) Copy(ctx context.Context, out io.Writer, writing func() bool) error {
	buffered := bufio.NewWriterSize(out, blockSize)
	ended := false
	for idle := 0; ; idle++ {
		switch n, err := l.drain(buffered); {
		case err != nil || !l.options.Follow:
			return err
		case n > 0:
			idle = 1
		}
		next, err := l.successor()
		switch {
		case err != nil, next == nil && ended:
			return err
		case next == nil && idle%askEvery == 0:
			ended = !writing()
		case next != nil:
			l.files = append(l.files, next)
		}
		// After a rotation or an exit, the pause lets the runtime's last writes land.
		if !backoff.Sleep(ctx, pollInterval) {
			return ctx.Err()
		}
	}
}

// successor opens the file that a rotation has put after the followed one, if any.
func (l *Log) successor() (*os.File, error) {
	name := l.path
	if len(l.files) > 0 && isFile(l.files[0], l.path) {
		return nil, nil
	}
	// A slow reader may be two rotations behind.
	if _, err := os.Stat(rotated(l.path)); err == nil && (len(l.files) == 0 || !isFile(l.files[0], rotated(l.path))) {
		name = rotated(l.path)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, unlessMissing(err)
	}
	if len(l.files) > 0 && isFile(l.files[0], name) {
		return nil, file.Close()
	}
	return file, nil
}

// drain writes all that the files hold now, and returns how many records that was.
func (l *Log) drain(out *bufio.Writer) (records int, err error) {
	for len(l.files) > 0 {
		l.reader.Reset(l.files[0])
		for {
			part, err := l.reader.ReadSlice('\n')
			if l.unfinished = append(l.unfinished, part...); errors.Is(err, io.EOF) {
				break
			} else if errors.Is(err, bufio.ErrBufferFull) {
				continue
			} else if err != nil {
				return records, err
			}
			if err := l.write(out, parse(l.unfinished)); err != nil {
				return records, err
			}
			l.unfinished, records = l.unfinished[:0], records+1
		}
		if len(l.files) == 1 {
			break
		}
		l.drop(1)
	}
	return records, out.Flush()
}

func (l *Log) write(out *bufio.Writer, r record) error {
	begins := !l.midLine
	if l.midLine = !bytes.HasSuffix(r.text, []byte("\n")); begins {
		l.dropping = r.time.Before(l.options.Since)
	}
	if l.dropping {
		return nil
	}
	if begins && l.options.Timestamps && !r.time.IsZero() {
		// The writer keeps an error, for the next write to return.
		_, _ = out.WriteString(r.time.UTC().Format(stampFormat) + " ")
	}
	_, err := out.Write(r.text)
	return err
}
