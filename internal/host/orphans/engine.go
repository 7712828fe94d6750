package orphans

import (
	"path/filepath"
	"strings"

	"podagent/internal/host/statefile"
)

const (
	engineName    = "engine.json"
	engineVersion = 1
)

// UsualDocker is the endpoint of Docker when none is named.
const UsualDocker = "unix:///var/run/docker.sock"

// Engine is how an agent reaches its runtime.
type Engine struct {
	// CRI is false for Docker.
	CRI      bool   `json:"cri,omitempty"`
	Endpoint string `json:"endpoint"`
}

func enginePath(rootDir string) string { return filepath.Join(rootDir, engineName) }

// LastEngine returns the one that the directory was last used with, with the errors of statefile.Load.
func LastEngine(rootDir string) (Engine, error) {
	return statefile.Load[Engine](enginePath(rootDir), engineVersion)
}

// Save makes it the directory's last engine.
func (e Engine) Save(rootDir string) error {
	return statefile.Save(enginePath(rootDir), engineVersion, e)
}

// Same reports whether both name one socket or address.
func (e Engine) Same(other Engine) bool {
	return e == other || e.CRI == other.CRI && sameFile(strings.TrimPrefix(e.Endpoint, "unix://"), strings.TrimPrefix(other.Endpoint, "unix://"))
}
