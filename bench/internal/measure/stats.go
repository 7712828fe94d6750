package measure

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"

	"podagent/bench/internal/contender"
	"podagent/bench/internal/program"
	"podagent/bench/internal/results"
)

// sampled is when each pod's container was last measured, by the pod's name.
type sampled map[string]time.Time

type statsRoute struct {
	path         string
	latency, age results.Metric
	parse        func(reply []byte) (sampled, error)
}

// costed says that the server's CPU and memory are read while it is scraped.
func (r statsRoute) costed() bool { return r.latency == results.Summary }

var statsRoutes = []statsRoute{
	{"/stats/summary", results.Summary, results.SummaryAge, parseSummary},
	{"/metrics/cadvisor", results.Cadvisor, results.CadvisorAge, parseCadvisor},
}

func (t *turn) scrapeStats(ctx context.Context) {
	for _, route := range statsRoutes {
		metrics := []results.Metric{route.latency, route.age}
		if route.costed() {
			metrics = append(metrics, results.ScrapedCPU, results.ScrapedMemory, results.ScrapedPrivate)
		}
		if t.Server == nil {
			t.unable(noServer, metrics...)
			continue
		}
		program.Progress("%s: %s", route.path, t.Name.Title())
		t.step(ctx, patience(0)+time.Duration(t.Scrapes)*time.Second, func(ctx context.Context) error { return t.scrapeEachSecond(ctx, route) }, metrics...)
	}
}

func (t *turn) scrapeEachSecond(ctx context.Context, route statsRoute) error {
	// Growing a buffer to a megabyte would take longer than the server does.
	var reply bytes.Buffer
	// The first scrape is the first with all the pods in it, and does not count.
	err := t.Server.Await(ctx, time.Second, func() error {
		_, _, err := t.scrape(ctx, route, &reply)
		return err
	})
	if err != nil {
		return err
	}
	next, cpu := time.Now(), startMeter(t.footprint()...)
	for range t.Scrapes {
		next = next.Add(time.Second)
		if err := program.Pause(ctx, time.Until(next)); err != nil {
			return err
		}
		latency, age, err := t.scrape(ctx, route, &reply)
		if err != nil {
			return err
		}
		t.record(route.latency, results.Milliseconds(latency))
		t.record(route.age, results.Milliseconds(age))
		if route.costed() {
			if err := t.recordMemory(results.ScrapedMemory, results.ScrapedPrivate); err != nil {
				return err
			}
		}
	}
	if route.costed() {
		return t.recordReading(results.ScrapedCPU)(cpu.millicores())
	}
	return nil
}

// scrape returns the time to the reply's last byte, and the age by then of its oldest sample.
func (t *turn) scrape(ctx context.Context, route statsRoute, reply *bytes.Buffer) (latency, age time.Duration, err error) {
	asked := time.Now()
	err = t.Server.API.GetInto(ctx, route.path, reply)
	answered := time.Now()
	if err != nil {
		return 0, 0, err
	}
	pods, err := route.parse(reply.Bytes())
	if err != nil {
		return 0, 0, fmt.Errorf("cannot read %s: %w", route.path, err)
	}
	if len(pods) != t.Pods {
		return 0, 0, fmt.Errorf("%s has figures for %d pods, not %d", route.path, len(pods), t.Pods)
	}
	return answered.Sub(asked), answered.Sub(slices.MinFunc(slices.Collect(maps.Values(pods)), time.Time.Compare)), nil
}

func parseSummary(reply []byte) (sampled, error) {
	var summary struct {
		Pods []struct {
			PodRef     struct{ Name string }
			Containers []struct{ CPU, Memory struct{ Time time.Time } }
		}
	}
	err := json.Unmarshal(reply, &summary)
	pods := sampled{}
	for _, p := range summary.Pods {
		for _, c := range p.Containers {
			if older := slices.MinFunc([]time.Time{c.CPU.Time, c.Memory.Time}, time.Time.Compare); !older.IsZero() {
				pods[p.PodRef.Name] = older
			}
		}
	}
	return pods, err
}

// Both servers write the label container before pod.
var cpuSeries = regexp.MustCompile(`\ncontainer_cpu_usage_seconds_total\{.*\bcontainer="` + contender.ContainerName + `".*\bpod="([^"]+)".*\} \S+ (\d+)`)

func parseCadvisor(reply []byte) (sampled, error) {
	pods := sampled{}
	for _, match := range cpuSeries.FindAllSubmatch(reply, -1) {
		milliseconds, err := strconv.ParseInt(string(match[2]), 10, 64)
		if err != nil {
			return nil, err
		}
		pods[string(match[1])] = time.UnixMilli(milliseconds)
	}
	return pods, nil
}
