package registrylogin

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker-credential-helpers/credentials"

	"podagent/internal/common/safetext"
)

const (
	// References name the default registry one way, and config.json another.
	defaultRegistry    = "docker.io"
	defaultRegistryKey = "https://index." + defaultRegistry + "/v1/"
	// identityTokenUser is how a helper says that its secret is not a password.
	identityTokenUser = "<token>"
)

// dockerConfig is the part of config.json that `docker login` writes.
type dockerConfig struct {
	Auths       map[string]configEntry
	CredsStore  string
	CredHelpers map[string]string
}

type configEntry struct {
	Login
	// Auth is user:password in base64.
	Auth string
}

// ConfigDir is where the docker command keeps its settings.
func ConfigDir() string {
	if dir := os.Getenv("DOCKER_CONFIG"); dir != "" {
		return dir
	}
	home := os.Getenv("HOME")
	// A service manager may leave HOME unset.
	if home == "" {
		home = "/"
		if account, err := user.Current(); err == nil {
			home = account.HomeDir
		}
	}
	return filepath.Join(home, ".docker")
}

// findLogin returns the credentials for a registry host, or none. Its errors
// quote neither the file nor a helper's output, since those hold secrets.
func findLogin(ctx context.Context, dir, host string, timeout time.Duration) (Login, error) {
	path := filepath.Join(dir, "config.json")
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && strings.TrimSpace(string(content)) == "" {
		return Login{}, nil
	}
	if err != nil {
		return Login{}, fmt.Errorf("cannot read Docker's configuration: %w", err)
	}
	var config dockerConfig
	if json.Unmarshal(content, &config) != nil {
		return Login{}, fmt.Errorf("cannot parse %s; correct its JSON", path)
	}

	server := serverAddress(host)
	helper, ok := entryFor(config.CredHelpers, server)
	if !ok {
		helper = config.CredsStore
	}
	if helper != "" {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return askHelper(ctx, helper, server)
	}

	login, ok := entryFor(config.Auths, server)
	if !ok {
		return Login{}, nil
	}
	if login.Auth != "" {
		pair, err := base64.StdEncoding.DecodeString(login.Auth)
		if login.Username, login.Password, ok = strings.Cut(string(pair), ":"); err != nil || !ok {
			return Login{}, fmt.Errorf("cannot decode the entry for %s in %s; run docker login again", host, path)
		}
	}
	login.ServerAddress = server
	return login.Login, nil
}

func serverAddress(host string) string {
	if host == defaultRegistry {
		return defaultRegistryKey
	}
	return host
}

// entryFor prefers the exact key, then any that names the same host.
func entryFor[T any](entries map[string]T, server string) (entry T, ok bool) {
	if entry, ok = entries[server]; ok {
		return entry, true
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if registryHost(key) == registryHost(server) {
			return entries[key], true
		}
	}
	return entry, false
}

func registryHost(key string) string {
	host, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(key, "https://"), "http://"), "/")
	if host == "index."+defaultRegistry {
		return defaultRegistry
	}
	return host
}

// askHelper runs the program itself, as the helpers' client library has no
// deadline and puts the output into its errors.
func askHelper(ctx context.Context, helper, server string) (Login, error) {
	program := "docker-credential-" + helper
	if strings.Contains(helper, "/") {
		return Login{}, fmt.Errorf("cannot run %q: name a credential helper on PATH, without a slash", program)
	}
	command := exec.CommandContext(ctx, program, credentials.ActionGet)
	command.Stdin = strings.NewReader(server)
	command.WaitDelay = time.Second
	output, err := command.Output()
	switch {
	case err != nil && credentials.IsErrCredentialsNotFoundMessage(string(output)):
		return Login{}, nil
	case err != nil && ctx.Err() != nil:
		return Login{}, fmt.Errorf("credential helper %q did not answer in time", program)
	case err != nil:
		return Login{}, fmt.Errorf("credential helper %q failed: %w", program, err)
	}
	var answer credentials.Credentials
	if json.Unmarshal(output, &answer) != nil {
		return Login{}, fmt.Errorf("credential helper %q did not answer in JSON", program)
	}
	if answer.Username == identityTokenUser {
		return Login{ServerAddress: server, IdentityToken: answer.Secret}, nil
	}
	return Login{ServerAddress: server, Username: answer.Username, Password: answer.Secret}, nil
}

// redacted is an error with another text and the same classes.
type redacted struct {
	text  string
	cause error
}

func (r redacted) Error() string        { return r.text }
func (r redacted) Is(target error) bool { return errors.Is(r.cause, target) }

// withoutSecrets guards against a registry that echoes what it was sent, since
// a pull's error ends up in the pod's status.
func withoutSecrets(err error, login Login, ref string) error {
	if err == nil {
		return nil
	}
	secrets := []string{login.IdentityToken, login.RegistryToken}
	if login.Password != "" {
		secrets = append(secrets, base64.StdEncoding.EncodeToString([]byte(login.Username+":"+login.Password)), login.Password)
	}
	// The engine quotes the URL of a token request, which names the user. To hide
	// a very short name would garble the text.
	if len(login.Username) > 3 && !strings.Contains(ref, login.Username) {
		secrets = append(secrets, login.Username)
	}
	var replacements []string
	for _, secret := range secrets {
		// The client trims an answer, and so a secret at the end of it.
		if secret = strings.TrimSpace(secret); secret != "" {
			for _, form := range []string{secret, url.QueryEscape(secret), safetext.Line(secret)} {
				replacements = append(replacements, form, "[redacted]")
			}
		}
	}
	return redacted{strings.NewReplacer(replacements...).Replace(err.Error()), err}
}
