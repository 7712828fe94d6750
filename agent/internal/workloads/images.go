package workloads

import (
	"maps"
	"slices"

	"podagent/agent/internal/podspec"
)

// Images returns the references and IDs of the images that a controller may
// yet use apart from its template: for a rollback, or for a job that has begun.
func (s State) Images() []string {
	var images []string
	if s.Rollout != nil && s.Rollout.Good != nil {
		good := s.Rollout.Good
		images = slices.AppendSeq(podspec.ImagesOf(&good.Pod.Spec), maps.Values(good.Images))
	}
	if s.Batch != nil && s.Batch.Cron != nil {
		for _, job := range s.Batch.Cron.Jobs {
			if job.Spec != nil {
				images = append(images, podspec.ImagesOf(&job.Spec.Template.Spec)...)
			}
		}
	}
	return images
}
