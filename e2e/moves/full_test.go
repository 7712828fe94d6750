//go:build e2e

package moves

import (
	"strings"
	"testing"
)

func TestResetOnAFullDisk(t *testing.T) {
	r := newRig(t)
	r.sh(`mkdir "$1"; mount -t tmpfs -o size=2m,nr_inodes=300 none "$1"`, r.Root)
	r.Start()
	r.shareToken()
	r.declare()
	r.Stop()
	r.finishLate()
	fill := func() {
		r.sh(`mkdir -p "$1/filler"; cd "$1/filler"; ! cat /dev/zero >>blocks; i=0; while touch $$.$i; do i=$((i+1)); done`, r.Root)
	}

	t.Log("with no reserve, pods stop and finished containers stay")
	r.sh(`mv "$1/catalog.json.reserve" "$1/aside"`, r.Root)
	// The first sandbox to go would otherwise free a block.
	r.sh(`cp -al "$1/hostnames" "$1/kept"`, r.Root)
	fill()
	if output := r.podagent(1, "reset"); !strings.Contains(output, "its finished containers stay") || r.listed() > 0 {
		t.Fatalf("%d containers run after:\n%s", r.listed(), output)
	}

	r.sh(`mv "$1/aside" "$1/catalog.json.reserve"`, r.Root)
	fill()
	r.podagent(0, "reset")
	r.expectNothingLeft()
	r.sh(`rm -r "$1/filler"; test "$(wc -c <"$1/catalog.json.reserve")" -gt 16384`, r.Root)
	r.stops++
	r.Start()
	r.expectOneWriter()
	r.expectRanOnce("done", "late")
}
