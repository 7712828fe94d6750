package critools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/distribution/reference"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
	"podagent/critools/internal/link"
	"podagent/internal/backoff"
	"podagent/internal/registrylogin"
	"podagent/internal/safetext"
)

const (
	// mostDoublings bounds how a pull's patience grows.
	mostDoublings = 6
	// looksForProgress is how often it is looked for within that patience.
	looksForProgress = 8
	// mostStalled bounds the images whose stalls are counted: one may never be asked for again.
	mostStalled = 256
)

// stalls counts how often in a row the pull of each image was given up.
type stalls struct {
	mu     sync.Mutex
	counts map[string]int
}

func (s *stalls) of(image string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts[image]
}

func (s *stalls) set(image string, count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, counted := s.counts[image]; s.counts == nil || !counted && len(s.counts) >= mostStalled {
		s.counts = map[string]int{}
	}
	if s.counts[image] = min(count, mostDoublings); count == 0 {
		delete(s.counts, image)
	}
}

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
		return failed(err, "pull "+ref)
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
	earlier := r.stalls.of(image)
	patience := cmp.Or(r.options.PullStallTimeout, 2*r.changeTimeout) << earlier
	stalled := fmt.Errorf("no sign of progress for %v; check the network and the registry", patience)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(patience, func() { cancel(stalled) })
	defer watchdog.Stop()
	go r.followDownloads(ctx, patience/looksForProgress, func() { watchdog.Reset(patience) })

	_, err := r.images.PullImage(ctx, request, link.Within(0))
	if err == nil {
		r.stalls.set(image, 0)
	} else if errors.Is(context.Cause(ctx), stalled) {
		r.stalls.set(image, earlier+1)
		return stalled
	}
	return err
}

// followDownloads calls moved whenever containerd's unfinished downloads, of
// any image, have changed in size.
func (r *Runtime) followDownloads(ctx context.Context, interval time.Duration, moved func()) {
	var host setup
	var last int64
	for backoff.Sleep(ctx, interval) {
		if host.dataDir == "" {
			if host, _ = r.readSetup(ctx); host.dataDir == "" {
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
