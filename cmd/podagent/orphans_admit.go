package main

import (
	"context"
	"errors"

	"github.com/golang/glog"

	"podagent/internal/common/safetext"
	"podagent/internal/runtimes/capabilities"
)

// admission returns the agent's Admit, which looks for orphans until the runtime
// has answered once. If one runs, it ends the daemon through refuse: the
// command that stops it needs the root directory's lock.
func (s *settings) admission(runtime capabilities.OwnerLister, refuse context.CancelCauseFunc) func(context.Context) error {
	admitted := false
	return func(ctx context.Context) error {
		if admitted {
			return nil
		}
		found, err := s.findOrphans(ctx, runtime)
		if err != nil {
			return err
		}
		if refusals := found.refusals(); len(refusals) > 0 {
			refuse(refusals[0])
			return refusals[0]
		}
		// These are all dead, as after a reboot, and hold only exit codes and logs.
		for _, group := range found.groups {
			if err := s.removeOrphans(ctx, group, func(line string) { glog.Info(safetext.Line(line)) }); ctx.Err() != nil {
				return ctx.Err()
			} else if err != nil {
				glog.Warning(safetext.Line("Left dead containers of an earlier root directory or engine: " + err.Error()))
			}
		}
		if problem, fix := found.displacement(); problem != "" {
			glog.Warning(safetext.Line(problem + "; " + fix))
		}
		if found.last != found.engine {
			if err := found.engine.Save(found.root); err != nil {
				glog.Warning(safetext.Line("Cannot note which engine is in use: " + err.Error()))
			}
		}
		admitted = true
		return nil
	}
}

// refusalOf returns the refusal that ended ctx, if one did.
func refusalOf(ctx context.Context) error {
	if cause := context.Cause(ctx); errors.As(cause, new(refusal)) {
		return cause
	}
	return nil
}
