package registrylogin

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

func FuzzStoredLogin(f *testing.F) {
	f.Add("https://registry.test/v1/", "user", "pass:word")
	f.Add("registry.test.other", "", " é\n")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, key, user, password string) {
		user = strings.ReplaceAll(user, ":", "")
		auth := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
		// The file names no credential helper, so no program is run.
		config, _ := json.Marshal(dockerConfig{Auths: map[string]configEntry{key: {Auth: auth}}})
		if err := os.WriteFile(filepath.Join(dir, "config.json"), config, 0o600); err != nil {
			t.Fatal(err)
		}
		var want Login
		if ownKey.MatchString(key) {
			want = Login{Username: user, Password: password, ServerAddress: "registry.test"}
		}
		if got, err := findLogin(t.Context(), dir, "registry.test", time.Second); err != nil || got != want {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}

var ownKey = regexp.MustCompile(`^(https://)?(http://)?registry\.test(/|$)`)

func FuzzPasswordIsRedacted(f *testing.F) {
	f.Add("someone", "pass word")
	f.Fuzz(func(t *testing.T, user, rest string) {
		login := Login{Username: user, Password: "PW" + rest + "#END"}
		if got := withoutSecrets(errors.New(login.Password), login, "app").Error(); got != "[redacted]" {
			t.Fatalf("got %q", got)
		}
	})
}
