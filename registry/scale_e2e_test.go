//go:build e2e

package registry

import (
	"fmt"
	"testing"
)

func TestThirtyTwoWriters(t *testing.T) {
	const writers, pods = 32, 2000
	r := newSerialRig(t)
	var machines []string
	for i := range 25 {
		machines = append(machines, fmt.Sprint("m", i))
	}
	r.writers(writers, func(r rig, writer int) {
		for i := writer; i < pods; i += writers {
			if _, err := r.CreatePod(r.ctx, newPod(fmt.Sprint("p", i), machines[i%len(machines)])); err != nil {
				t.Error(err)
			}
		}
	})
	r.eachPodOnce(machines, pods)
}
