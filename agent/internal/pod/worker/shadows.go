package worker

import (
	"errors"
	"fmt"
	"slices"

	"podagent/agent/internal/pod/plan"
	"podagent/agent/internal/pod/podspec"
	"podagent/agent/internal/pod/status"
	"podagent/agent/internal/reason"
	"podagent/agent/internal/storage/volumes"
	"podagent/internal/runtimes/anonvolumes"
)

// locateShadows notes which parts of the pod's volumes a run hides. The record
// keeps that for when its version, or the container, is gone.
func (p *pod) locateShadows(run *plan.Run, versions []*podspec.Version, facts func() podspec.Facts) {
	if run.Anonymous == nil || run.Rescued {
		return
	}
	var request volumes.Request
	for _, version := range versions {
		if version != nil && version.Hash(run.Name) == run.Hash {
			request, _ = mountRequest(version, version.Container(run.Name), facts())
		}
	}
	if request.Container != nil || run.Shadows == nil {
		run.Shadows = p.volumes.Locate(*run.Anonymous, request)
		run.Rescued = len(run.Shadows) == 0
	}
}

// warnOfShadows warns once of each running container that hides a part of a volume.
func (l *loop) warnOfShadows() {
	for i := range l.observed.Runs {
		run := &l.observed.Runs[i]
		l.locateShadows(run, append(slices.Clip(l.superseded), l.versions.applied), func() podspec.Facts {
			return l.facts(l.observed.Sandbox(run.Sandbox))
		})
		if !run.ShadowsData() || !run.Running() || slices.Contains(l.warned, run.ID) {
			continue
		}
		l.warned = append(l.warned, run.ID)
		for _, s := range run.Shadows {
			l.events.Container(run.Name).Warningf(reason.VolumeHidden, "%s", l.secrets.Redact(fmt.Sprintf(
				"what the container writes to the image's VOLUME %q is in the anonymous volume %q, and not in %q: "+
					"it is moved when the container is next replaced; restart the pod to do that now", s.ContainerPath, s.Source, s.Place())))
		}
	}
}

// rescue says on events where the data is. Nothing waits for a container that somebody has deleted.
func (op *operation) rescue() status.Problem {
	rescue := volumes.Rescue{ID: op.ID, Shadows: op.old.Shadows, Aside: op.Aside, Last: op.purpose == forRemoval, Gone: op.old.Gone}
	if op.purpose == forRemoval {
		rescue.Shadows = slices.DeleteFunc(slices.Clone(rescue.Shadows), func(s anonvolumes.Shadow) bool { return s.Scratch })
	}
	for _, other := range op.otherPods() {
		rescue.Aside = rescue.Aside || slices.ContainsFunc(other.Observed.Runs, op.old.YieldsTo)
	}
	err := op.volumes.Rescue(rescue, func(inPlace bool, message string) {
		if inPlace {
			op.events.Normalf(reason.VolumeDataMoved, "%s", op.secrets.Redact(message))
		} else {
			op.events.Warningf(reason.VolumeDataSetAside, "%s", op.secrets.Redact(message))
		}
	})
	if err != nil && op.old.Gone {
		op.events.Warningf(reason.VolumeDataNotMoved, "%s", op.secrets.Redact(deletedWith(op.old)))
		return status.Problem{}
	}
	return op.failed(reason.VolumeDataNotMoved, err)
}

func deletedWith(run plan.Run) string {
	s := run.Shadows[0]
	return fmt.Sprintf("somebody deleted container %.12s, or copied the root directory, before what it wrote to %q was moved to %q: look for that in %q", run.ID, s.ContainerPath, s.Place(), s.Source)
}

func (op *operation) otherPods() []*status.Report {
	return slices.DeleteFunc(op.Reports(), func(report *status.Report) bool { return report.UID == op.identity.UID })
}

// rescue is for a reset, after which the pod may never run again.
func (o *Offline) rescue(action plan.Action) error {
	run := o.observed.Run(action.ID)
	err := o.volumes.Rescue(volumes.Rescue{ID: run.ID, Shadows: run.Shadows, Aside: action.Aside, Last: true, Gone: run.Gone}, func(_ bool, message string) {
		o.Warn(errors.New(o.secrets.Redact(message)))
	})
	if err != nil && !run.Gone {
		return errors.New(o.secrets.Redact(err.Error()))
	} else if err != nil {
		o.Warn(errors.New(o.secrets.Redact(deletedWith(*run))))
	}
	run.Rescued = true
	return nil
}
