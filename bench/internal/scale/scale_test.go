package scale

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

func TestEveryStepIsMeasured(t *testing.T) {
	point, err := OnFake(t.Context(), t.TempDir(), 3, 2)
	if err != nil {
		t.Fatal(err)
	}
	if point.Pods != 3 || point.HeapBytes == 0 || len(point.PostedEdits) != 2 || len(point.FileEdits) != 2 ||
		min(point.Start, slices.Min(point.PostedEdits), slices.Min(point.FileEdits)) <= 0 {
		t.Errorf("got %+v", point)
	}
}

// BenchmarkOnFake is for profiles. Run it with -benchtime 1x.
func BenchmarkOnFake(b *testing.B) {
	milliseconds := func(times ...time.Duration) float64 {
		return slices.Sorted(slices.Values(times))[len(times)/2].Seconds() * 1000
	}
	for _, pods := range []int{100, 300, 1000} {
		b.Run(fmt.Sprint(pods), func(b *testing.B) {
			for b.Loop() {
				point, err := OnFake(b.Context(), b.TempDir(), pods, 21)
				if err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(milliseconds(point.Start), "start-ms")
				b.ReportMetric(float64(point.HeapBytes)/1024/float64(pods), "KiB/pod")
				b.ReportMetric(milliseconds(point.PostedEdits...), "post-ms")
				b.ReportMetric(milliseconds(point.FileEdits...), "file-ms")
			}
		})
	}
}
