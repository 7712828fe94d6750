package workloads

import (
	"testing"
	"time"

	"github.com/robfig/cron/v3"
)

func FuzzScheduleTimes(f *testing.F) {
	f.Add("30 2 * * *", uint32(1711846800), uint8(1))
	f.Add("*/7 * 1,31 jan-dec ?", uint32(1735603200), uint8(2))
	f.Add("@every 90s", uint32(0), uint8(0))
	f.Add("0 0 29 2 1", uint32(1709164800), uint8(0))
	zones := []string{"UTC", "Europe/Berlin", "Australia/Lord_Howe", "America/Santiago"}
	f.Fuzz(func(t *testing.T, text string, seconds uint32, which uint8) {
		zone := zones[int(which)%len(zones)]
		schedule, err := cronParse(text, &zone)
		// Validation refuses an empty field, which the library would search for years.
		if err != nil || schedule.spec != nil && (schedule.spec.Minute == 0 || schedule.spec.Hour == 0) {
			return
		}
		after := time.Unix(int64(seconds), 0).UTC()
		next := schedule.next(after)
		if zone == "UTC" && schedule.spec != nil {
			if library, err := cron.ParseStandard("TZ=UTC " + text); err == nil && !library.Next(after).Equal(next) {
				t.Fatalf("got %v, the library %v", next, library.Next(after))
			}
		}
		if next.IsZero() {
			return
		}
		if !next.After(after) || !schedule.next(next.Add(-time.Second)).Equal(next) || !schedule.latest(after, next).Equal(next) {
			t.Fatalf("after %v comes %v, but the latest by then is %v", after, next, schedule.latest(after, next))
		}
	})
}
