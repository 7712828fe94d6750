package promtext

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func written(t *testing.T, write func(*Writer)) string {
	t.Helper()
	var out strings.Builder
	w := NewWriter(&out)
	write(w)
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestLabelValuesStayText(t *testing.T) {
	got := written(t, func(w *Writer) {
		w.Family("empty", Gauge, "Left out.")
		w.Family("m", Gauge, "Help.")
		w.Sample(Label("a", "x\"} 1\nforged 2\\").With("b", "é\xff"), 1<<40)
		w.SampleAt(Labels{}, Label("c", ""), 0.25, time.UnixMilli(1500))
	})
	want := "# HELP m Help.\n# TYPE m gauge\n" + `m{a="x\"} 1\nforged 2\\",b="é` + "\uFFFD\"} 1099511627776\n" + `m{c=""} 0.25 1500` + "\n"
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestHistogramIsCumulativeWithInclusiveBounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var h Histogram
		for _, took := range []time.Duration{0, time.Second, 1500 * time.Millisecond, time.Hour} {
			h.Since(time.Now().Add(-took))
		}
		got := written(t, func(w *Writer) {
			w.HistogramFamily("h", "Help.")
			w.Histogram(Label("a", "b"), &h)
		})
		for _, want := range []string{
			`h_bucket{a="b",le="0.5"} 1`, `h_bucket{a="b",le="1"} 2`, `h_bucket{a="b",le="300"} 3`, `h_bucket{a="b",le="+Inf"} 4`,
			`h_sum{a="b"} 3602.5`, `h_count{a="b"} 4`,
		} {
			if !strings.Contains(got, want+"\n") {
				t.Errorf("%s is missing from\n%s", want, got)
			}
		}
	})
}
