package dockertools

import (
	"strings"
	"testing"
)

const twoBriefs = `[{"Id":"a","Names":["/a"],"Labels":{"x":"1"},"State":"running","HostConfig":{"NetworkMode":"host"},"NetworkSettings":{"Networks":{}}}, {"Id":"b"}]`

func TestListingThatIsCutShortFails(t *testing.T) {
	for length := range len(twoBriefs) {
		if err := decodeBriefs(strings.NewReader(twoBriefs[:length]), func(*brief) {}); !connectionLost(err) {
			t.Errorf("cut after %d bytes: got %v, want a lost connection", length, err)
		}
	}
	for _, body := range []string{`{}`, `"ok"`, `[7]`, `[{"Id":"a"}}`} {
		if decodeBriefs(strings.NewReader(body), func(*brief) {}) == nil {
			t.Errorf("%s passes for a listing", body)
		}
	}
}

func TestBriefInheritsNothingFromTheOneBefore(t *testing.T) {
	var last brief
	if err := decodeBriefs(strings.NewReader(twoBriefs), func(entry *brief) { last = *entry }); err != nil {
		t.Fatal(err)
	}
	if last.ID != "b" || len(last.Labels)+len(last.Names) > 0 || last.State != "" || last.HostConfig.NetworkMode != "" || last.NetworkSettings.Networks != nil {
		t.Errorf("got %+v, want only the ID b", last)
	}
}
