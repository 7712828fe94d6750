package dockertools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/registry"
	"github.com/docker/docker/client"

	"podagent/agent/container"
	"podagent/internal/common/errclass"
	"podagent/internal/runtimes/outcome"
	"podagent/internal/runtimes/registrylogin"
)

// PullImage implements container.Runtime.
func (r *Runtime) PullImage(ctx context.Context, ref string, given *container.Login, progress func(container.PullProgress)) error {
	named, err := reference.ParseNormalizedNamed(ref)
	if err != nil {
		return fmt.Errorf("cannot pull %q: %w", ref, refusal{err})
	}
	var reported container.PullProgress
	report := func(now container.PullProgress) {
		if progress != nil && now != reported {
			reported = now
			progress(now)
		}
	}
	err = registrylogin.Use(ctx, named, given, r.engine.queryTimeout, func(login registrylogin.Login) error {
		return r.pull(ctx, ref, login, report)
	})
	var pulled container.Image
	if err == nil {
		// A stream that was cut between two messages looks complete.
		pulled, err = r.ImageStatus(ctx, ref)
	}
	if err == nil && reported.Total == 0 {
		// The containerd image store samples a download, and gives no size for one that ends between two samples.
		report(container.PullProgress{Done: pulled.Size, Total: pulled.Size})
	}
	return outcome.Failed(err, "pull %s", ref)
}

func (r *Runtime) pull(ctx context.Context, ref string, login registrylogin.Login, progress func(container.PullProgress)) error {
	auth, err := registry.EncodeAuthConfig(registry.AuthConfig{
		Username: login.Username, Password: login.Password, ServerAddress: login.ServerAddress,
		IdentityToken: login.IdentityToken, RegistryToken: login.RegistryToken,
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := fmt.Errorf("no progress for %v; check the network and the registry", r.pullStallTimeout)
	watchdog := time.AfterFunc(r.pullStallTimeout, func() { cancel(stalled) })
	defer watchdog.Stop()

	err = r.engine.do(ctx, func(ctx context.Context, docker *client.Client) error {
		stream, err := docker.ImagePull(ctx, ref, image.PullOptions{RegistryAuth: auth})
		if err != nil {
			return err
		}
		defer stream.Close()
		layers := pullLayers{}
		return readMessages(stream, func(message streamMessage) {
			if !layers.advance(message) {
				return
			}
			watchdog.Reset(r.pullStallTimeout)
			progress(layers.progress())
		})
	})
	if err != nil && errors.Is(context.Cause(ctx), stalled) {
		return stalled
	}
	return err
}

// streamMessage is one line of the answer to a pull or a load.
type streamMessage struct {
	ID             string
	Status         string
	ProgressDetail struct{ Current, Total int64 }
	ErrorDetail    struct{ Message string }
	// Error is the older form of ErrorDetail.
	Error string
}

// readMessages reads to the end, since a failure arrives inside a 200 response.
func readMessages(stream io.Reader, each func(streamMessage)) error {
	decoder := json.NewDecoder(stream)
	for {
		var message streamMessage
		if err := decoder.Decode(&message); err != nil {
			return errclass.Ignore(io.EOF, err)
		}
		if failure := cmp.Or(message.ErrorDetail.Message, message.Error); failure != "" {
			return errors.New(failure)
		}
		each(message)
	}
}

// pullLayers follows a pull, by layer ID.
type pullLayers map[string]pullLayer

type pullLayer struct {
	last       streamMessage
	downloaded container.PullProgress
}

// advance reports whether a message is news. The containerd image store
// repeats its last one while a download is stuck.
func (p pullLayers) advance(message streamMessage) bool {
	layer := p[message.ID]
	if layer.last == message {
		return false
	}
	layer.last = message
	switch message.Status {
	case "Downloading":
		detail := message.ProgressDetail
		layer.downloaded = container.PullProgress{Done: detail.Current, Total: max(detail.Total, detail.Current)}
	case "Download complete", "Extracting", "Pull complete":
		layer.downloaded.Done = layer.downloaded.Total
	}
	p[message.ID] = layer
	return true
}

func (p pullLayers) progress() (sum container.PullProgress) {
	for _, layer := range p {
		sum.Done += layer.downloaded.Done
		sum.Total += layer.downloaded.Total
	}
	return sum
}
