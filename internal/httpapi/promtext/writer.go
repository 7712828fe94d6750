// Package promtext writes version 0.0.4 of Prometheus's text format. The client
// library would do so too, at a cost in memory even while nobody scrapes.
package promtext

import (
	"bufio"
	"io"
	"math"
	"strconv"
	"strings"
	"time"
)

// ContentType names the format.
const ContentType = "text/plain; version=0.0.4; charset=utf-8"

// Kind is a metric's type.
type Kind string

// The kinds. Untyped suits a name that others chose and that breaks the rules for its real kind.
const (
	Counter   Kind = "counter"
	Gauge     Kind = "gauge"
	Untyped   Kind = "untyped"
	histogram Kind = "histogram"
)

// Labels is a set of labels, ready to be written. The zero value has none.
type Labels struct{ text string }

// Label returns a set of one label.
func Label(name, value string) Labels { return Labels{}.With(name, value) }

// With adds a label. Its value may be any text.
func (l Labels) With(name, value string) Labels {
	if strings.ContainsAny(value, "\\\"\n") {
		value = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(value)
	}
	if l.text != "" {
		name = "," + name
	}
	return Labels{l.text + name + `="` + strings.ToValidUTF8(value, "\uFFFD") + `"`}
}

// Writer writes one family after another. A family with no samples leaves no trace.
type Writer struct {
	out        *bufio.Writer
	name, help string
	kind       Kind
	announced  bool
}

// NewWriter returns a writer that must be flushed.
func NewWriter(out io.Writer) *Writer { return &Writer{out: bufio.NewWriterSize(out, 64<<10)} }

// Flush returns the first error of any write.
func (w *Writer) Flush() error { return w.out.Flush() }

// Family begins a metric. help is one line, with no backslash.
func (w *Writer) Family(name string, kind Kind, help string) {
	w.name, w.kind, w.help, w.announced = name, kind, help, false
}

// Single writes a family of one sample with no labels.
func (w *Writer) Single(name string, kind Kind, help string, value float64) {
	w.Family(name, kind, help)
	w.Sample(Labels{}, value)
}

// Sample adds to the current family.
func (w *Writer) Sample(labels Labels, value float64) {
	w.line("", value, time.Time{}, labels, Labels{})
}

// SampleAt adds a sample that was taken at a known time, with the labels of two sets.
func (w *Writer) SampleAt(labels, more Labels, value float64, at time.Time) {
	w.line("", value, at, labels, more)
}

func (w *Writer) line(suffix string, value float64, at time.Time, labels, more Labels) {
	if !w.announced {
		w.announced = true
		_, _ = w.out.WriteString("# HELP " + w.name + " " + w.help + "\n# TYPE " + w.name + " " + string(w.kind) + "\n")
	}
	line := append(append(w.out.AvailableBuffer(), w.name...), suffix...)
	if labels.text != "" || more.text != "" {
		line = append(append(line, '{'), labels.text...)
		if labels.text != "" && more.text != "" {
			line = append(line, ',')
		}
		line = append(append(line, more.text...), '}')
	}
	line = append(line, ' ')
	if value == math.Trunc(value) && math.Abs(value) < 1<<53 {
		line = strconv.AppendInt(line, int64(value), 10)
	} else {
		line = strconv.AppendFloat(line, value, 'g', -1, 64)
	}
	if !at.IsZero() {
		line = strconv.AppendInt(append(line, ' '), at.UnixMilli(), 10)
	}
	_, _ = w.out.Write(append(line, '\n'))
}

// Bool is 1 or 0.
func Bool(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// Epoch is a time as a sample's value.
func Epoch(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }
