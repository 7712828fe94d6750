package main

import (
	"context"
	"errors"
	"io"

	"github.com/golang/glog"

	"podagent/agent"
	"podagent/agent/container"
	"podagent/critools"
	"podagent/dockertools"
	"podagent/internal/common/safetext"
	"podagent/internal/runtimes/capabilities"
)

type containerRuntime interface {
	container.Runtime
	capabilities.OwnerLister
	io.Closer
	// SocketPath is empty for a runtime that is reached over the network.
	SocketPath() string
}

// openRuntime does not connect yet. It needs the resolved root directory.
func (s *settings) openRuntime() (containerRuntime, error) {
	s.docker.Owner, s.cri.Owner = s.agent.RootDir, s.agent.RootDir
	s.docker.PullStallTimeout, s.cri.PullStallTimeout = s.pullDeadline, s.pullDeadline
	if s.cri.Endpoint != "" {
		return critools.New(s.cri)
	}
	return dockertools.New(s.docker)
}

// checkRuntime fails on what waiting cannot mend. A daemon outwaits an engine
// that is down, since at boot it may simply be late.
func checkRuntime(ctx context.Context, runtime container.Runtime, needed bool) (answers bool, err error) {
	if !needed {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	if _, err = runtime.Version(ctx); needed || errors.Is(err, container.ErrPermission) {
		return err == nil, err
	}
	return err == nil, nil
}

// releaseNetwork gives an unused pod network back: an engine has room for few.
func releaseNetwork(ctx context.Context, runtime containerRuntime, pods *agent.Agent) {
	docker, isDocker := runtime.(*dockertools.Runtime)
	if !isDocker || len(pods.Pods())+len(pods.Services()) > 0 || pods.Healthy() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	if err := docker.RemoveNetwork(ctx); err != nil {
		glog.Warning(safetext.Line(err.Error()))
	}
}
