// Package registrylogin chooses the credentials for a pull, from the pod or
// from what `docker login` stored, and keeps them out of its errors.
package registrylogin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"
	"github.com/golang/glog"

	"podagent/agent/container"
)

// Login is what a registry is shown. The zero value is anonymous.
type Login struct {
	Username, Password           string
	IdentityToken, RegistryToken string
	// ServerAddress names the registry as Docker's configuration does.
	ServerAddress string
}

// Use calls pull with the given login, or else with the machine's own for the
// image's registry. timeout bounds a credential helper.
func Use(ctx context.Context, image reference.Named, given *container.Login, timeout time.Duration, pull func(Login) error) error {
	host, ref := reference.Domain(image), reference.FamiliarString(image)
	var login Login
	var loginErr error
	if given != nil {
		login = Login{Username: given.Username, Password: given.Password, ServerAddress: serverAddress(host)}
	} else if login, loginErr = findLogin(ctx, ConfigDir(), host, timeout); loginErr != nil {
		// A broken credential store should not keep a public image from being pulled.
		glog.Warningf("Pulling %s without credentials: %v", ref, loginErr)
	}
	switch err := withoutSecrets(pull(login), login, image.String()); {
	case err == nil || errors.Is(err, container.ErrUnavailable):
		return err
	case loginErr != nil:
		return fmt.Errorf("%w (tried without credentials: %w)", err, loginErr)
	case login == (Login{}) && wantsLogin(err):
		return fmt.Errorf("%w (if the image is private, give the pod imagePullSecrets, or `docker login` as the agent's user: %s/config.json has no login for %s)", err, ConfigDir(), host)
	default:
		return err
	}
}

// wantsLogin goes by the text, which is all that a runtime passes on. It only adds a hint.
func wantsLogin(err error) bool {
	return slices.ContainsFunc([]string{"auth", "denied"}, func(word string) bool { return strings.Contains(err.Error(), word) })
}
