package contender

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"podagent/bench/internal/httpapi"
	"podagent/bench/internal/program"
	"podagent/internal/testkit"
)

// removalsAtOnce only shortens the run: no removal is timed.
const removalsAtOnce = 8

// engine is a private Docker, called with nothing in between.
type engine struct {
	runtime
	api  httpapi.Client
	host string
}

// object is part of an engine document, passed on with its unknown fields.
type object map[string]json.RawMessage

type inspected struct{ Config, HostConfig object }

type identified struct{ ID string }

func startEngine(ctx context.Context, dir string) (*engine, error) {
	if err := errors.Join(require("dockerd"), require("docker")); err != nil {
		return nil, err
	}
	dockerd, err := testkit.StartLocalDockerd(dir)
	if err != nil {
		return nil, err
	}
	if err := dockerd.LoadDemo(image, "sleep"); err != nil {
		return nil, err
	}
	e := &engine{api: httpapi.OnSocket(dockerd.Socket()), host: "unix://" + dockerd.Socket()}
	var info struct{ ServerVersion, Driver, DefaultRuntime string }
	err = e.api.Call(ctx, http.MethodGet, "/info", nil, &info)
	e.runtime = runtime{
		agentFlag: "-docker_endpoint=" + e.host, pid: dockerd.DaemonPID(),
		setup: fmt.Sprintf("Docker %s, %s, %s", info.ServerVersion, info.DefaultRuntime, info.Driver),
	}
	return e, err
}

func filters(byKind map[string][]string) string {
	encoded, _ := json.Marshal(byKind)
	return "filters=" + url.QueryEscape(string(encoded))
}

func (e *engine) list(ctx context.Context, labels ...string) (found []identified, err error) {
	err = e.api.Call(ctx, http.MethodGet, "/containers/json?all=1&"+filters(map[string][]string{"label": labels}), nil, &found)
	return found, err
}

// inspect finds the one container that has the labels.
func (e *engine) inspect(ctx context.Context, labels ...string) (details inspected, err error) {
	found, err := e.list(ctx, labels...)
	if err != nil {
		return details, err
	}
	if len(found) != 1 {
		return details, fmt.Errorf("%d containers have the labels %q, not 1", len(found), labels)
	}
	err = e.api.Call(ctx, http.MethodGet, "/containers/"+found[0].ID+"/json", nil, &details)
	return details, err
}

func (e *engine) run(ctx context.Context, config object) (id string, err error) {
	var created identified
	if err := e.api.Call(ctx, http.MethodPost, "/containers/create", config, &created); err != nil {
		return "", err
	}
	return created.ID, e.api.Call(ctx, http.MethodPost, "/containers/"+created.ID+"/start", nil, nil)
}

func (e *engine) removeAll(ctx context.Context, label string) error {
	found, err := e.list(ctx, label)
	if err != nil {
		return err
	}
	return program.InParallel(ctx, removalsAtOnce, len(found), func(i int) error {
		return e.api.Call(ctx, http.MethodDelete, "/containers/"+found[i].ID+"?force=1&v=1", nil, nil)
	})
}
