package images

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
)

type registryEntry struct {
	Username, Password, Auth string
}

// Logins returns what a pull secret holds for an image, the most specific first.
func Logins(secret *corev1.Secret, image string) []container.Login {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return nil
	}
	// The content was checked when the secret was declared.
	var config struct{ Auths map[string]registryEntry }
	if json.Unmarshal(secret.Data[corev1.DockerConfigJsonKey], &config) != nil {
		_ = json.Unmarshal(secret.Data[corev1.DockerConfigKey], &config.Auths)
	}
	var logins []container.Login
	for _, key := range slices.SortedFunc(maps.Keys(config.Auths), func(a, b string) int { return cmp.Compare(registryOf(b), registryOf(a)) }) {
		if covers(registryOf(key), named) {
			logins = append(logins, config.Auths[key].login())
		}
	}
	return logins
}

func (e registryEntry) login() container.Login {
	decoded, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(e.Auth, "=\n"))
	if user, password, found := strings.Cut(string(decoded), ":"); found {
		return container.Login{Username: user, Password: password}
	}
	return container.Login{Username: e.Username, Password: e.Password}
}

// registryOf reduces a key, which may be a URL, to host[:port][/path].
func registryOf(key string) string {
	if _, rest, found := strings.Cut(key, "://"); found {
		key = rest
	}
	host, repository, _ := strings.Cut(key, "/")
	for _, api := range []string{"v1/", "v2/"} {
		repository = strings.TrimSuffix(strings.TrimPrefix(repository+"/", api), "/")
	}
	const defaultRegistry = "docker.io"
	if host == "index."+defaultRegistry {
		host = defaultRegistry
	}
	return path.Join(host, repository)
}

// covers lets a * stand for part of one label of the host's name.
func covers(registry string, image reference.Named) bool {
	host, repository, _ := strings.Cut(registry, "/")
	labels := strings.NewReplacer(".", "/", ":", "/:", "[", "", "]", "")
	sameHost, _ := path.Match(labels.Replace(host), labels.Replace(reference.Domain(image)))
	return sameHost && (repository == "" || strings.HasPrefix(reference.Path(image)+"/", repository+"/"))
}
