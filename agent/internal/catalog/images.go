package catalog

import (
	"fmt"
	"maps"
	"slices"

	"podagent/agent/internal/podspec"
)

// Images returns the references and IDs of the images that the declared objects
// may need. With an error, a source may declare more.
func (c *Catalog) Images() ([]string, error) {
	var images []string
	for _, e := range c.all() {
		images = append(images, e.State.Images()...)
		if pod := e.podOrTemplate(); pod != nil {
			images = append(images, podspec.ImagesOf(&pod.Spec)...)
		}
		if e.Pin != nil && e.Pin.Pod != nil {
			images = append(images, podspec.ImagesOf(&e.Pin.Pod.Spec)...)
		}
		if e.Pin != nil && e.Pin.Images != nil {
			images = slices.AppendSeq(images, maps.Values(*e.Pin.Images))
		}
	}
	for _, f := range c.feeds {
		if !f.read || f.err != nil || slices.ContainsFunc(f.units, func(u *unit) bool { return u.Err != nil }) {
			return images, fmt.Errorf("%s has not been read in full, and may declare pods: see /manifests", f.location)
		}
	}
	return images, nil
}
