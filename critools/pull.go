package critools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/distribution/reference"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
	"podagent/critools/internal/grpcconn"
	"podagent/internal/common/backoff"
	"podagent/internal/common/safetext"
	"podagent/internal/runtimes/outcome"
	"podagent/internal/runtimes/registrylogin"
)

const (
	// mostDoublings bounds how a pull's patience grows.
	mostDoublings = 6
	// looksForProgress is how often it is looked for within that patience.
	looksForProgress = 8
)

// PullImage implements container.Runtime. CRI tells nothing of a pull until it
// is over, so progress is called only then.
func (r *Runtime) PullImage(ctx context.Context, ref string, given *container.Login, progress func(container.PullProgress)) error {
	named, err := reference.ParseNormalizedNamed(ref)
	if err != nil {
		return fmt.Errorf("cannot pull %q: %s", ref, safetext.Line(err.Error()))
	}
	err = registrylogin.Use(ctx, named, given, r.queryTimeout, func(login registrylogin.Login) error {
		return r.pull(ctx, &runtimeapi.PullImageRequest{
			Image: &runtimeapi.ImageSpec{Image: reference.TagNameOnly(named).String()},
			Auth:  authFor(reference.Domain(named), login),
		})
	})
	if err != nil {
		return outcome.Failed(err, "pull %s", ref)
	}
	image, err := r.ImageStatus(ctx, ref)
	if err == nil && progress != nil {
		progress(container.PullProgress{Done: image.Size, Total: image.Size})
	}
	return err
}

// authFor names the server as containerd calls it, so that no mirror gets the login.
func authFor(host string, login registrylogin.Login) *runtimeapi.AuthConfig {
	if login == (registrylogin.Login{}) {
		return nil
	}
	if host == "docker.io" {
		host = "registry-1." + host
	}
	return &runtimeapi.AuthConfig{
		ServerAddress: "https://" + host, Username: login.Username, Password: login.Password,
		IdentityToken: login.IdentityToken, RegistryToken: login.RegistryToken,
	}
}

// pull gives up when it has seen no progress for a while. Progress may be out
// of its sight, so that while doubles each time, and a slow pull ends at last.
func (r *Runtime) pull(ctx context.Context, request *runtimeapi.PullImageRequest) error {
	image := request.GetImage().GetImage()
	earlier, _ := r.stalls.Get(image)
	patience := cmp.Or(r.options.PullStallTimeout, 2*r.changeTimeout) << earlier
	stalled := fmt.Errorf("no sign of progress for %v; check the network and the registry", patience)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(patience, func() { cancel(stalled) })
	defer watchdog.Stop()
	go r.followDownloads(ctx, patience/looksForProgress, func() { watchdog.Reset(patience) })

	_, err := r.images.PullImage(ctx, request, grpcconn.Within(0))
	if err == nil {
		r.stalls.Delete(image)
	} else if errors.Is(context.Cause(ctx), stalled) {
		r.stalls.Put(image, min(earlier+1, mostDoublings))
		return stalled
	}
	return err
}

// followDownloads calls moved whenever containerd's unfinished downloads, of
// any image, have changed in size.
func (r *Runtime) followDownloads(ctx context.Context, interval time.Duration, moved func()) {
	var host runtimeConfig
	var last int64
	for backoff.Sleep(ctx, interval) {
		if host.dataDir == "" {
			if host, _ = r.readConfig(ctx); host.dataDir == "" {
				continue
			}
		}
		ingest := filepath.Join(host.dataDir, "io.containerd.content.v1.content", "ingest")
		downloads, _ := os.ReadDir(ingest)
		var size int64
		for _, download := range downloads {
			if info, err := os.Stat(filepath.Join(ingest, download.Name(), "data")); err == nil {
				size += info.Size()
			}
		}
		if size != last {
			last = size
			moved()
		}
	}
}
