package contender

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"time"

	"podagent/internal/runtimes/labels"
)

type dockerCalls struct {
	engine             *engine
	sandbox, container inspected
}

func (s *Stage) dockerFloor(ctx context.Context, dir string) (Contender, error) {
	docker, err := s.docker()
	if err != nil {
		return Contender{}, err
	}
	owner, err := s.model(ctx, dir, docker.runtime)
	if err != nil {
		return Contender{}, err
	}
	d := &dockerCalls{engine: docker}
	for role, model := range map[labels.Role]*inspected{labels.RoleSandbox: &d.sandbox, labels.RoleContainer: &d.container} {
		if *model, err = docker.inspect(ctx, labels.Owner+"="+owner, podNameLabel+"="+modelPod, labels.RoleKey+"="+string(role)); err != nil {
			return Contender{}, err
		}
	}
	return Contender{Driver: &floor{calls: d}, Setup: docker.setup}, d.removeOwned(ctx, owner)
}

func (o object) with(key string, value any) object {
	changed := maps.Clone(o)
	changed[key], _ = json.Marshal(value)
	return changed
}

// request turns an inspected container into a create call.
func (model inspected) request() object {
	config := model.Config.with("Labels", map[string]string{labels.Owner: floorOwner})
	delete(config, "MacAddress")
	return config.with("HostConfig", model.HostConfig)
}

// sandboxRequest has Docker connect the pod, where the agent does that itself.
func (d *dockerCalls) sandboxRequest() object {
	return inspected{d.sandbox.Config.with("NetworkDisabled", false), d.sandbox.HostConfig.with("NetworkMode", "bridge")}.request()
}

func (d *dockerCalls) containerRequest(pod *floorPod) object {
	model := d.container
	model.Config = model.Config.with("Cmd", pod.Args).with("Hostname", "")
	for key, value := range model.HostConfig {
		if strings.HasPrefix(string(value), `"container:`) {
			model.HostConfig = model.HostConfig.with(key, "container:"+pod.sandboxID)
		}
	}
	return model.request()
}

func (d *dockerCalls) runSandbox(ctx context.Context, pod *floorPod) (err error) {
	pod.sandboxID, err = d.engine.run(ctx, d.sandboxRequest())
	return err
}

func (d *dockerCalls) runContainer(ctx context.Context, pod *floorPod) (err error) {
	pod.containerID, err = d.engine.run(ctx, d.containerRequest(pod))
	return err
}

func (d *dockerCalls) stopContainer(ctx context.Context, pod *floorPod) error {
	return d.engine.api.Call(ctx, http.MethodPost, "/containers/"+pod.containerID+"/stop", nil, nil)
}

func (d *dockerCalls) watchExit(ctx context.Context, pod *floorPod) (await func() error, err error) {
	query := filters(map[string][]string{"container": {pod.containerID}, "event": {"die"}})
	// The engine answers before it subscribes; since covers that gap.
	events, err := d.engine.api.Open(ctx, http.MethodGet, fmt.Sprintf("/events?since=%d&%s", time.Now().Unix(), query), nil)
	return func() error {
		defer events.Close()
		if err := json.NewDecoder(events).Decode(&struct{}{}); err != nil {
			return fmt.Errorf("cannot see the container die: %w", err)
		}
		return nil
	}, err
}

func (d *dockerCalls) removeOwned(ctx context.Context, owner string) error {
	return d.engine.removeAll(ctx, labels.Owner+"="+owner)
}
