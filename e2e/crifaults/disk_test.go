//go:build e2e

package crifaults

import (
	"context"
	"fmt"
)

func measureDisk(r *rig) {
	r.request(func(ctx context.Context) error {
		disk, err := r.runtime.ImageDisk(ctx)
		if err == nil && disk.Used == 0 {
			return fmt.Errorf("%w: %+v", errWrong, disk)
		}
		return err
	})
}
