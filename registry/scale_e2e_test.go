//go:build e2e

package registry

import (
	"errors"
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
			create := func() error {
				return failure(r.CreatePod(r.ctx, newPod(fmt.Sprint("p", i), machines[i%len(machines)])))
			}
			err, tries := create(), 1
			// On a busy machine a write can lose races until its deadline, and may have taken effect even so.
			for ; errors.Is(err, ErrUnavailable) && tries < 5; tries++ {
				err = create()
			}
			if err != nil && (tries == 1 || !errors.Is(err, ErrAlreadyExists)) {
				t.Error(err)
			}
		}
	})
	r.eachPodOnce(machines, pods)
}
