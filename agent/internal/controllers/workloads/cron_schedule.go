package workloads

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/robfig/cron/v3"
)

// cronSchedule gives a CronJob's times. The library would skip a time that
// daylight saving leaves out and give a repeated one twice, so it is asked only
// about wall-clock readings, written as UTC, and the zone is applied here.
type cronSchedule struct {
	spec *cron.SpecSchedule
	zone *time.Location
	// every is the period of "@every" in seconds; spec is then nil.
	every int64
}

// cronZones saves reading a zone's file in every step.
var cronZones sync.Map

func cronZone(name *string) (*time.Location, error) {
	if name == nil {
		return time.Local, nil
	}
	if zone, ok := cronZones.Load(*name); ok {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(*name)
	if err == nil {
		cronZones.Store(*name, zone)
	}
	return zone, err
}

func cronParse(text string, zoneName *string) (cronSchedule, error) {
	zone, err := cronZone(zoneName)
	if err != nil {
		return cronSchedule{}, fmt.Errorf("cannot load timeZone: %w", err)
	}
	// The library panics on some of these.
	if strings.Contains(text, "TZ=") {
		return cronSchedule{}, errors.New("cannot take a zone from the schedule: set timeZone")
	}
	parsed, err := cron.ParseStandard(text)
	if err != nil {
		return cronSchedule{}, fmt.Errorf("cannot read the schedule: %w", err)
	}
	if period, ok := parsed.(cron.ConstantDelaySchedule); ok {
		// Jobs are named by the minute.
		return cronSchedule{every: (int64(period.Delay/time.Second) + 59) / 60 * 60}, nil
	}
	spec := parsed.(*cron.SpecSchedule)
	spec.Location = time.UTC
	return cronSchedule{spec: spec, zone: zone}, nil
}

// next returns the first time later than after, or zero if there is none.
//
// A schedule that names hours runs once for each reading: at the end of a gap
// that hides it, and in the first pass of an hour that repeats. One for every
// hour just keeps its pace.
func (c cronSchedule) next(after time.Time) time.Time {
	if c.spec == nil {
		return time.Unix((after.Unix()/c.every+1)*c.every, 0).UTC()
	}
	const everyHour = 1<<24 - 1
	namesHours := c.spec.Hour&everyHour != everyHour
	// Each turn searches one stretch in which the zone's offset is constant.
	for from := after.Unix() + 1; ; {
		start, end := time.Unix(from, 0).In(c.zone).ZoneBounds()
		offset := c.offset(from)
		earliest := from + offset
		if namesHours && !start.IsZero() {
			if reached := start.Unix() + c.offset(start.Unix()-1); reached > earliest || from == start.Unix() {
				earliest = reached
			}
		}
		reading := c.spec.Next(time.Unix(earliest-1, 0).UTC())
		if reading.IsZero() {
			return time.Time{}
		}
		at := max(reading.Unix()-offset, from)
		if end.IsZero() || at < end.Unix() {
			return time.Unix(at, 0).UTC()
		}
		if end.Unix() > from {
			from = end.Unix()
			continue
		}
		// On the last day of a leap year, ZoneBounds can give an end that has passed.
		if from += 3600; at < from {
			return time.Unix(at, 0).UTC()
		}
	}
}

func (c cronSchedule) offset(at int64) int64 {
	_, offset := time.Unix(at, 0).In(c.zone).Zone()
	return int64(offset)
}

// latest returns the last time that is later than after and not later than
// now, or zero. It bisects, so years cost little more than minutes.
func (c cronSchedule) latest(after, now time.Time) time.Time {
	var found time.Time
	for low, high := after.Unix(), now.Unix(); low < high; {
		probe := low + (high-low)/2
		if at := c.next(time.Unix(probe, 0)); !at.IsZero() && !at.After(now) {
			found, low = at, at.Unix()
		} else {
			high = probe
		}
	}
	return found
}
