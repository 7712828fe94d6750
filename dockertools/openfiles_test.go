package dockertools

import (
	"testing"

	dockercontainer "github.com/docker/docker/api/types/container"

	"podagent/internal/runtimes/openfiles"
)

func TestOpenFilesAreRaisedUnlessSomebodyChose(t *testing.T) {
	low := openfiles.Limit{Soft: 1024, Hard: 20000}
	if got := ulimitsFor(low, []*dockercontainer.Ulimit{{Name: "core"}}); len(got) != 1 || got[0].String() != "nofile=20000:20000" {
		t.Errorf("got %v", got)
	}
	if got := ulimitsFor(low, []*dockercontainer.Ulimit{{Name: "nofile", Soft: 1024, Hard: 20000}}); got != nil {
		t.Errorf("%v overrides default-ulimits", got)
	}
	if got := ulimitsFor(openfiles.Limit{Soft: 4096, Hard: 20000}, nil); got != nil {
		t.Errorf("%v overrides the unit's limit", got)
	}
}
