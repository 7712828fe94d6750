package worker

import (
	"maps"
	"slices"

	"podagent/agent/internal/podspec"
)

// Images returns the references and IDs of the images that the version in force
// and a waiting edit use. They are not known before the worker's first pass.
func (w *Worker) Images() (images []string, known bool) {
	if published := w.images.Load(); published != nil {
		return *published, true
	}
	return nil, false
}

func (l *loop) publishImages() {
	var images []string
	for _, version := range slices.Compact([]*podspec.Version{l.versions.applied, l.versions.target}) {
		if version != nil {
			images = slices.AppendSeq(append(images, podspec.ImagesOf(&version.Pod.Spec)...), maps.Values(version.Images))
		}
	}
	l.worker.images.Store(&images)
}
