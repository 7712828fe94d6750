package stats

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"podagent/agent/container"
)

// whileRunning tests a running collector with one pod, in made-up time.
func whileRunning(t *testing.T, test func(f *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.runElsewhere(podOf(app, helper))
		go f.Run(t.Context())
		test(f)
	})
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestOnlyWhatIsScrapedIsSampledAndOnlyForAWhile(t *testing.T) {
	whileRunning(t, func(f *fixture) {
		pass(time.Hour)
		expect(t, "rounds before any query", f.listings.Load(), 0)

		f.ofApp(Query{})
		pass(2 * attention)
		expect(t, "samples", f.callsFor(app.ID), 1+int(attention/sampleInterval))
		expect(t, "samples of another container", f.callsFor(helper.ID), 0)

		rounds := f.listings.Load()
		pass(time.Hour)
		expect(t, "rounds after the scraping ended", f.listings.Load(), rounds)
		expect(t, "samples in the next answer", len(f.ofApp(Query{}).Stats), 2)
		pass(3 * sampleInterval)
		expect(t, "samples once scraped again", len(f.ofApp(Query{}).Stats), 5)
	})
}

func TestHistoryIsFreshOrderedAndBounded(t *testing.T) {
	whileRunning(t, func(f *fixture) {
		for _, gap := range []int{0, 300, 900, 1999, 2001, 45_000, 700, 3_600_000, 59_000, 59_000} {
			time.Sleep(time.Duration(gap) * time.Millisecond)
			stats := f.ofApp(Query{}).Stats
			if age := time.Since(stats[len(stats)-1].Timestamp); age > sampleInterval {
				t.Errorf("after %d ms the newest sample is %v old", gap, age)
			}
			for i := 1; i < len(stats); i++ {
				if !stats[i].Timestamp.After(stats[i-1].Timestamp) {
					t.Fatalf("after %d ms sample %d is out of order", gap, i)
				}
			}
		}
		expect(t, "samples", len(f.ofApp(Query{}).Stats), historyLength)
	})
}

func TestQueriesSelect(t *testing.T) {
	whileRunning(t, func(f *fixture) {
		start := time.Now()
		at := func(second int) time.Time { return start.Add(time.Duration(second) * time.Second) }
		f.ofApp(Query{})
		pass(5 * time.Second)
		for name, test := range map[string]struct {
			query Query
			want  []int
		}{
			"all":             {Query{NumStats: -1}, []int{0, 1, 2, 3, 4, 5}},
			"newest":          {Query{NumStats: 2}, []int{4, 5}},
			"too many":        {Query{NumStats: 99, Start: at(4)}, []int{4, 5}},
			"range":           {Query{Start: at(1), End: at(3)}, []int{1, 2, 3}},
			"newest of range": {Query{NumStats: 2, End: at(3)}, []int{2, 3}},
			"long ago":        {Query{End: at(-9)}, nil},
			"future":          {Query{Start: at(9)}, nil},
			"backwards":       {Query{Start: at(4), End: at(1)}, nil},
		} {
			var got []int
			for _, stats := range f.ofApp(test.query).Stats {
				got = append(got, int(stats.Timestamp.Sub(start)/time.Second))
			}
			expect(t, name, got, test.want)
		}
	})
}

func TestThePastNeedsNoReadingButThePresentIsNeverStale(t *testing.T) {
	whileRunning(t, func(f *fixture) {
		then := newest(f.ofApp(Query{})).Timestamp
		f.change(func() { f.failure = container.ErrUnavailable })
		pass(5 * time.Second)
		expect(t, "samples", len(f.ofApp(Query{End: then}).Stats), 1)
		if _, err := f.Container(context.Background(), podOf(app), "app", Query{}); !errors.Is(err, container.ErrUnavailable) {
			t.Errorf("error = %v", err)
		}
	})
}

func TestCPURate(t *testing.T) {
	whileRunning(t, func(f *fixture) {
		f.ofApp(Query{})
		f.change(func() { f.usage[app.ID] = container.Usage{CPUTotal: 1250 * time.Millisecond} })
		pass(time.Second)
		expect(t, "nanocores", newest(f.ofApp(Query{NumStats: 1})).CpuInst.Usage.Total, 250e6)
	})
}

func TestHistoryStartsOverWhenTheClockJumps(t *testing.T) {
	for _, jump := range []time.Duration{-time.Hour, -time.Second, time.Hour} {
		whileRunning(t, func(f *fixture) {
			f.ofApp(Query{})
			pass(5 * time.Second)
			f.clockOffset.Store(int64(jump))
			stats := f.ofApp(Query{}).Stats
			expect(t, "samples after the jump", len(stats), 1)
			expect(t, "time", stats[0].Timestamp, time.Now().Add(jump))
			pass(2 * time.Second)
			expect(t, "samples later", len(f.ofApp(Query{}).Stats), 3)
		})
	}
}

func TestHistoryGoesWithItsSubject(t *testing.T) {
	whileRunning(t, func(f *fixture) {
		remains := func(pods ...Pod) int {
			f.change(func() { f.listed = pods })
			pass(sampleInterval)
			f.tracker.mu.Lock()
			defer f.tracker.mu.Unlock()
			return len(f.tracker.tracked)
		}
		f.ofApp(Query{})
		f.ofPod(podOf(app, helper))
		expect(t, "series", remains(podOf(app, helper)), 2)
		expect(t, "series without the container", remains(podOf(helper)), 1)
		expect(t, "series without the pod", remains(), 0)
	})
}

func TestConcurrentQueriesShareOneReading(t *testing.T) {
	whileRunning(t, func(f *fixture) {
		var queries sync.WaitGroup
		for range 50 {
			// Answers are the caller's own to change.
			queries.Go(func() { newest(f.ofApp(Query{})).Cpu.Usage.Total++ })
		}
		queries.Wait()
		expect(t, "readings", f.callsFor(app.ID), 1)
	})
}

func TestAHungReadingEndsAndHoldsUpNoOther(t *testing.T) {
	whileRunning(t, func(f *fixture) {
		ofHelper := func() error {
			_, err := f.Container(context.Background(), podOf(helper), "helper", Query{})
			return err
		}
		check(t, ofHelper())
		f.ofApp(Query{})
		f.change(func() { f.hung = helper.ID })
		pass(2 * time.Second)
		if err := ofHelper(); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("error = %v", err)
		}
		synctest.Wait()
		expect(t, "samples of the other", len(f.ofApp(Query{}).Stats), 3+int(readTimeout/sampleInterval))
	})
}
