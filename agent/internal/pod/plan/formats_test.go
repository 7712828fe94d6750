package plan_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"podagent/agent/internal/pod/plan"
	"podagent/agent/internal/pod/podspec"
	"podagent/internal/runtimes/anonvolumes"
)

// The fixture is from a pod's record of format 1, and is never edited.
func TestStoredShadowsAndDevicesAreRead(t *testing.T) {
	stored, err := os.ReadFile("testdata/runs1.json")
	var got []plan.Run
	if err == nil {
		err = json.Unmarshal(stored, &got)
	}
	want := []plan.Run{{
		Shadows: anonvolumes.Shadows{{ContainerPath: "/srv/db/data", Source: "/volumes/1/_data", Volume: "/claims/db", SubPath: "data", ReadOnly: true, Scratch: true}},
		Rescued: true, Stop: plan.CauseDeviceReplugged, Devices: map[string]podspec.DeviceNode{"/dev/ttyACM0": {Number: 42496, Inode: 512}},
	}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}
