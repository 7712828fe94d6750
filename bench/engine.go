package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	ownerLabel     = "podagent.owner"
	podLabel       = "io.kubernetes.pod.name"
	containerLabel = "io.kubernetes.container.name"
	sandboxName    = "net"
)

// engine calls Docker with nothing in between.
type engine struct{ endpoint }

// object is part of an engine document, passed on with its unknown fields.
type object map[string]json.RawMessage

type inspected struct {
	State              struct{ Pid int }
	Config, HostConfig object
}

type identified struct{ ID string }

func newEngine(host string) (engine, error) {
	socket, local := strings.CutPrefix(cmp.Or(host, "unix:///var/run/docker.sock"), "unix://")
	if !local {
		return engine{}, fmt.Errorf("cannot measure the engine at %q: DOCKER_HOST must be a unix:// socket of this machine", host)
	}
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}
	return engine{endpoint{"http://docker", &http.Client{Timeout: patience, Transport: &http.Transport{DialContext: dial}}}}, nil
}

func filters(byKind map[string][]string) string {
	encoded, _ := json.Marshal(byKind)
	return "filters=" + url.QueryEscape(string(encoded))
}

func (e engine) list(ctx context.Context, path string, labels ...string) ([]identified, error) {
	var found []identified
	err := e.call(ctx, http.MethodGet, path+"?all=1&"+filters(map[string][]string{"label": labels}), nil, &found)
	return found, err
}

// inspect finds a container that the agent made.
func (e engine) inspect(ctx context.Context, owner, pod, container string) (inspected, error) {
	var details inspected
	found, err := e.list(ctx, "/containers/json", ownerLabel+"="+owner, podLabel+"="+pod, containerLabel+"="+container)
	if err != nil {
		return details, err
	}
	if len(found) != 1 {
		return details, fmt.Errorf("pod %s has %d containers named %s, not 1", pod, len(found), container)
	}
	err = e.call(ctx, http.MethodGet, "/containers/"+found[0].ID+"/json", nil, &details)
	return details, err
}

func (e engine) run(ctx context.Context, config object) (string, error) {
	var created identified
	if err := e.call(ctx, http.MethodPost, "/containers/create", config, &created); err != nil {
		return "", err
	}
	return created.ID, e.call(ctx, http.MethodPost, "/containers/"+created.ID+"/start", nil, nil)
}

// removeOwned tries until it finds nothing twice running, since the engine may
// still be carrying out a call that an interrupt cut short.
func (e engine) removeOwned(ctx context.Context, owners ...string) error {
	const attempts = 20
	var lastErr error
	for attempt, clean := 0, 0; attempt < attempts; attempt++ {
		found := 0
		for _, owner := range owners {
			count, err := e.removeOnce(ctx, owner)
			if found += count; err != nil {
				found, lastErr = found+1, err
			}
		}
		if found > 0 {
			clean = 0
		} else if clean++; clean == 2 {
			return nil
		}
		time.Sleep(500 * time.Millisecond)
	}
	return errors.Join(fmt.Errorf("cannot remove all that is labelled %s with one of %q", ownerLabel, owners), lastErr)
}

// removeOnce returns how many containers and networks it found.
func (e engine) removeOnce(ctx context.Context, owner string) (count int, err error) {
	for _, kind := range []struct{ list, item string }{{"/containers/json", "/containers/"}, {"/networks", "/networks/"}} {
		found, listErr := e.list(ctx, kind.list, ownerLabel+"="+owner)
		count, err = count+len(found), errors.Join(err, listErr)
		for _, each := range found {
			err = errors.Join(err, e.call(ctx, http.MethodDelete, kind.item+each.ID+"?force=1&v=1", nil, nil))
		}
	}
	return count, err
}
