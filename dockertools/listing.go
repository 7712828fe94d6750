package dockertools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/containerd/errdefs/pkg/errhttp"
	dockertypes "github.com/docker/docker/api/types"
	dockercontainer "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/client"

	"podagent/agent/container"
	"podagent/internal/common/errclass"
)

const maxRefusalBytes = 64 << 10

// listEntry is what the agent reads of an entry in the engine's listing.
type listEntry struct {
	ID              container.ID `json:"Id"`
	Names           []string
	Labels          map[string]string
	State           dockercontainer.ContainerState
	HostConfig      struct{ NetworkMode string }
	NetworkSettings struct {
		Networks map[string]*network.EndpointSettings
	}
}

// eachContainer lists containers in any state, and lends visit one at a time.
// This is all that an idle agent does, and the client's own ContainerList
// allocates ten times the size of the reply.
func (e *engine) eachContainer(ctx context.Context, filter filters.Args, visit func(*listEntry)) error {
	return e.query(ctx, func(ctx context.Context, docker *client.Client) error {
		return e.getListing(ctx, docker, filter, visit)
	})
}

func (e *engine) getListing(ctx context.Context, docker *client.Client, filter filters.Args, visit func(*listEntry)) error {
	encoded, err := filters.ToJSON(filter)
	if err != nil {
		return err
	}
	target := url.URL{
		Scheme: "http", Host: client.DummyHost, Path: "/v" + docker.ClientVersion() + "/containers/json",
		RawQuery: url.Values{"all": {"1"}, "filters": {encoded}}.Encode(),
	}
	if e.endpoint.network == "tcp" {
		target.Host = e.endpoint.address
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return err
	}
	request.Header.Set("User-Agent", userAgent)
	response, err := docker.HTTPClient().Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return refusalIn(response)
	}
	return decodeListing(response.Body, visit)
}

// decodeListing fails on a listing that is cut short, which must not pass for a shorter one.
func decodeListing(body io.Reader, visit func(*listEntry)) error {
	decoder := json.NewDecoder(body)
	switch first, err := decoder.Token(); {
	case err != nil || first == nil:
		return err
	case first != json.Delim('['):
		return fmt.Errorf("the engine's listing begins with %v", first)
	}
	var entry listEntry
	for decoder.More() {
		clear(entry.Labels)
		entry = listEntry{Labels: entry.Labels}
		if err := decoder.Decode(&entry); err != nil {
			return err
		}
		visit(&entry)
	}
	if _, err := decoder.Token(); err != nil {
		return err
	}
	// Only a connection that was read to the end is used again.
	_, _ = io.Copy(io.Discard, body)
	return nil
}

// refusalIn gives the engine's error the class that the client would.
func refusalIn(response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusalBytes))
	var said dockertypes.ErrorResponse
	if json.Unmarshal(body, &said) != nil {
		said.Message = string(body)
	}
	return errclass.Mark(errhttp.ToNative(response.StatusCode), errors.New(cmp.Or(said.Message, response.Status)))
}
