package dockertools

import (
	"strings"
	"testing"
)

const twoEntries = `[{"Id":"a","Names":["/a"],"Labels":{"x":"1"},"State":"running","HostConfig":{"NetworkMode":"host"},"NetworkSettings":{"Networks":{}}}, {"Id":"b"}]`

func TestListingThatIsCutShortFails(t *testing.T) {
	for length := range len(twoEntries) {
		if err := decodeListing(strings.NewReader(twoEntries[:length]), func(*listEntry) {}); !connectionLost(err) {
			t.Errorf("cut after %d bytes: got %v, want a lost connection", length, err)
		}
	}
	for _, body := range []string{`{}`, `"ok"`, `[7]`, `[{"Id":"a"}}`} {
		if decodeListing(strings.NewReader(body), func(*listEntry) {}) == nil {
			t.Errorf("%s passes for a listing", body)
		}
	}
}

func TestListEntryInheritsNothingFromTheOneBefore(t *testing.T) {
	var last listEntry
	if err := decodeListing(strings.NewReader(twoEntries), func(entry *listEntry) { last = *entry }); err != nil {
		t.Fatal(err)
	}
	if last.ID != "b" || len(last.Labels)+len(last.Names) > 0 || last.State != "" || last.HostConfig.NetworkMode != "" || last.NetworkSettings.Networks != nil {
		t.Errorf("got %+v, want only the ID b", last)
	}
}
