package access

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/golang/glog"

	"podagent/internal/host/statefile"
	"podagent/internal/httpapi/certs"
)

// minTokenLength applies to tokens that an administrator wrote.
const minTokenLength = 16

// token keeps a digest, so that comparing tells nothing even of the length.
type token struct {
	path   string
	digest [sha256.Size]byte
}

type tokens struct{ admin, read token }

func loadTokens(dir string) (tokens, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return tokens{}, fmt.Errorf("cannot make the token directory: %w; check -root_dir", err)
	}
	admin, err := loadToken(filepath.Join(dir, "admin"))
	if err != nil {
		return tokens{}, err
	}
	read, err := loadToken(filepath.Join(dir, "read"))
	if err != nil {
		return tokens{}, err
	}
	if admin.digest == read.digest {
		return tokens{}, fmt.Errorf("cannot use one token for both %s and %s: delete either to get a new one", admin.path, read.path)
	}
	return tokens{admin: admin, read: read}, nil
}

func loadToken(path string) (token, error) {
	data, err := os.ReadFile(path)
	secret := strings.TrimSpace(string(data))
	switch {
	case err == nil && isUsableToken(secret):
		err = certs.KeepPrivate(path)
	case err == nil:
		// A damaged file must not keep an unattended machine from starting.
		glog.Warningf("Replacing %s: a token is one word of at least %d ASCII characters", path, minTokenLength)
		fallthrough
	case errors.Is(err, fs.ErrNotExist):
		secret = rand.Text()
		err = statefile.Write(path, []byte(secret+"\n"))
	}
	if err != nil {
		return token{}, fmt.Errorf("cannot set up a token: %w; check -root_dir", err)
	}
	return token{path: path, digest: sha256.Sum256([]byte(secret))}, nil
}

func isUsableToken(secret string) bool {
	return len(secret) >= minTokenLength && !strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r > '~' })
}

// bearer finds the caller that a request's Authorization headers prove.
func (t tokens) bearer(credentials []string) (Caller, bool) {
	if len(credentials) != 1 {
		return Caller{}, false
	}
	scheme, secret, _ := strings.Cut(credentials[0], " ")
	digest := sha256.Sum256([]byte(strings.TrimSpace(secret)))
	isAdmin := subtle.ConstantTimeCompare(digest[:], t.admin.digest[:]) == 1
	isRead := subtle.ConstantTimeCompare(digest[:], t.read.digest[:]) == 1
	switch {
	case !strings.EqualFold(scheme, "Bearer"):
		return Caller{}, false
	case isAdmin:
		return Caller{Level: Admin, Name: "admin token"}, true
	case isRead:
		return Caller{Level: Read, Name: "read token"}, true
	}
	return Caller{}, false
}

// advice names the weakest token that reaches level, and how to send it.
func (t tokens) advice(level Level) string {
	path := t.read.path
	if level == Admin {
		path = t.admin.path
	}
	return "send the header 'Authorization: Bearer TOKEN' with the token in " + path
}
