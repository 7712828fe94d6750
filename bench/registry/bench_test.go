package main

import (
	"strings"
	"testing"
	"time"
)

func TestSpread(t *testing.T) {
	var delays []time.Duration
	for i := range 200 {
		delays = append(delays, time.Duration(200-i)*time.Millisecond)
	}
	for want, delays := range map[string][]time.Duration{"100.0 ms (198.0)": delays, "200.0 ms (200.0)": delays[:1]} {
		if got := spread(delays); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAPodArrivesOnceAndOnOneMachine(t *testing.T) {
	f := &fleet{arrivals: map[string]*arrival{}}
	pod, first := f.expect("p"), time.Unix(1, 0)
	for i, list := range []string{`[{"id": "p"}]`, `[{"metadata": {"name": "p"}}]`} {
		if err := f.sight("a", []byte(list), first.Add(time.Duration(i))); err != nil || !pod.at.Equal(first) {
			t.Fatalf("after %s the arrival is at %v, with the error %v", list, pod.at, err)
		}
	}
	if err := f.sight("b", []byte(`[{"id": "p"}]`), first); err == nil || !strings.Contains(err.Error(), "both a and b") {
		t.Errorf("a second machine gave %v", err)
	}
}
