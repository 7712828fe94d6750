package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"time"
)

// floor does the agent's work with the fewest engine calls, one after the other.
type floor struct {
	engine engine
	owner  string
	// Copied from a pod of the agent's, so that the two cannot drift apart.
	sandbox, container inspected

	sandboxID, containerID string
	args                   []string
}

// imitate takes its settings from a pod that must stay until the floor is
// done, as they name its network and the files in its directory.
func (f *floor) imitate(ctx context.Context, owner, pod string) (err error) {
	if f.sandbox, err = f.engine.inspect(ctx, owner, pod, sandboxName); err != nil {
		return err
	}
	f.container, err = f.engine.inspect(ctx, owner, pod, containerName)
	return err
}

func (o object) with(key string, value any) object {
	changed := maps.Clone(o)
	changed[key], _ = json.Marshal(value)
	return changed
}

// request turns an inspected container into a create call. The labels change
// hands, so that the agent takes no notice.
func (f *floor) request(model inspected) object {
	config := model.Config.with("Labels", map[string]string{ownerLabel: f.owner})
	delete(config, "MacAddress")
	return config.with("HostConfig", model.HostConfig)
}

func (f *floor) containerRequest() object {
	model := f.container
	model.Config = model.Config.with("Cmd", f.args).with("Hostname", "")
	for key, value := range model.HostConfig {
		if strings.HasPrefix(string(value), `"container:`) {
			model.HostConfig = model.HostConfig.with(key, "container:"+f.sandboxID)
		}
	}
	return f.request(model)
}

func (f *floor) start(ctx context.Context, _ string, args []string) (err error) {
	f.args = args
	if f.sandboxID, err = f.engine.run(ctx, f.request(f.sandbox)); err != nil {
		return err
	}
	f.containerID, err = f.engine.run(ctx, f.containerRequest())
	return err
}

func (f *floor) supervise(ctx context.Context) (restart func() error, err error) {
	query := filters(map[string][]string{"container": {f.containerID}, "event": {"die"}})
	// The engine answers before it subscribes; since covers that gap.
	events, err := f.engine.open(ctx, http.MethodGet, fmt.Sprintf("/events?since=%d&%s", time.Now().Unix(), query), nil)
	if err != nil {
		return nil, err
	}
	return func() error {
		defer events.Close()
		if err := json.NewDecoder(events).Decode(&struct{}{}); err != nil {
			return fmt.Errorf("cannot see the container die: %w", err)
		}
		_, err := f.engine.run(ctx, f.containerRequest())
		return err
	}, nil
}

func (f *floor) remove(ctx context.Context, _ string) error {
	_, err := f.engine.removeOnce(ctx, f.owner)
	return err
}
