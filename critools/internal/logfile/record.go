package logfile

import (
	"bytes"
	"time"
)

// longestHeader bounds what comes before a record's text.
const longestHeader = 128

// record is one line of the file: "<time> <stream> <tags> <text>".
type record struct {
	time time.Time
	// text ends in a newline unless the next record continues it.
	text []byte
}

// parse takes a line that is no record, as a power cut leaves, for text with no time.
func parse(line []byte) record {
	stamp, rest, _ := bytes.Cut(line, []byte(" "))
	_, rest, _ = bytes.Cut(rest, []byte(" "))
	tags, text, whole := bytes.Cut(rest, []byte(" "))
	at, err := time.Parse(time.RFC3339Nano, string(stamp))
	if !whole || err != nil {
		return record{text: bytes.TrimLeft(line, "\x00")}
	}
	if first, _, _ := bytes.Cut(tags, []byte(":")); string(first) == "P" {
		text = bytes.TrimSuffix(text, []byte("\n"))
	}
	return record{at, text}
}

// endsLine needs only the start of a record.
func endsLine(start []byte) bool {
	header, _, _ := bytes.Cut(start[:min(len(start), longestHeader)], []byte("\n"))
	return bytes.HasSuffix(parse(append(header[:len(header):len(header)], '\n')).text, []byte("\n"))
}
