package contender

import (
	"context"
	"path/filepath"
	"time"
)

const composeProject = "bench"

// compose has a service for each pod, so it starts no sandboxes. The project's network stays.
type compose struct {
	tool
	engine         *engine
	file, marksDir string
}

type composeFile struct {
	Services map[string]composeService `json:"services"`
}

type composeService struct {
	Image   string   `json:"image"`
	Command []string `json:"command"`
	Volumes []string `json:"volumes"`
	Restart string   `json:"restart"`
}

func (s *Stage) compose(ctx context.Context, dir string) (Contender, error) {
	docker, err := s.docker()
	if err != nil {
		return Contender{}, err
	}
	c := &compose{
		tool:   tool{[]string{"docker", "compose"}, []string{"DOCKER_HOST=" + docker.host, "DOCKER_CONTEXT=", "DOCKER_TLS_VERIFY=", "DOCKER_CERT_PATH="}},
		engine: docker, file: filepath.Join(dir, "compose.yaml"), marksDir: s.marksDir,
	}
	// The plugin is the faster of the two.
	version, err := c.run(ctx, "version", "--short")
	if err != nil {
		if err := require("docker-compose"); err != nil {
			return Contender{}, err
		}
		c.command = []string{"docker-compose"}
		version, err = c.run(ctx, "version", "--short")
	}
	c.env = append(c.env, "COMPOSE_FILE="+c.file, "COMPOSE_PROJECT_NAME="+composeProject, "COMPOSE_HTTP_TIMEOUT=600")
	return Contender{Driver: c, Setup: "Compose " + version + "; " + docker.setup, RuntimePID: docker.pid}, err
}

func (c *compose) Start(ctx context.Context, pods ...Pod) (began time.Time, err error) {
	file := composeFile{map[string]composeService{}}
	for _, pod := range pods {
		file.Services[pod.Name] = composeService{image, pod.Args, []string{c.marksDir + ":" + MarksMount}, "always"}
	}
	if err := writeJSON(c.file, file); err != nil {
		return began, err
	}
	began = time.Now()
	_, err = c.run(ctx, "up", "--detach")
	return began, err
}

func (c *compose) Edit(ctx context.Context, pod Pod) (time.Time, error) { return c.Start(ctx, pod) }

func (c *compose) Clear(ctx context.Context) error {
	return c.engine.removeAll(ctx, "com.docker.compose.project="+composeProject)
}
