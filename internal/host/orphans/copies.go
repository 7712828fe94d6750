package orphans

import (
	"context"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"podagent/internal/runtimes/capabilities"
)

// OtherRoots returns the other root directories under which a pod runs, as it does
// once a directory has been copied.
func OtherRoots(ctx context.Context, engine capabilities.OwnerLister, rootDir string, uid types.UID) ([]string, error) {
	listing, err := engine.ListOwnedPods(ctx, uid)
	if err != nil {
		return nil, err
	}
	var roots []string
	for _, pod := range listing {
		if pod.Owner != rootDir && runs(pod.Pod) {
			roots = append(roots, pod.Owner)
		}
	}
	for _, process := range processesOf(rootDir, uid) {
		if process.place == elsewhere && process.podsDir != "" && !slices.ContainsFunc(listing, process.belongsTo) {
			roots = append(roots, filepath.Dir(process.podsDir))
		}
	}
	return roots, nil
}
