package access

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"podagent/internal/httpapi/certs"
)

func TestSilentClientsDoNotBlockOthers(t *testing.T) {
	gate := serve(t, Config{})
	for _, opening := range []string{"", "G", "\x16"} {
		silent := must(net.Dial("tcp", gate.Addr().String()))
		defer silent.Close()
		must(silent.Write([]byte(opening)))
	}
	for _, scheme := range []string{"http", "https"} {
		wantPrefix(t, scheme, gate.get(gate.url(scheme, "localhost")+"/open"), "200")
	}
}

func TestListenGivesCauseAndRemedy(t *testing.T) {
	taken := int(AddrPort(serve(t, Config{}).Addr()).Port())
	for want, config := range map[string]Config{
		fmt.Sprintf("cannot listen on 127.0.0.1:%d: the port is taken; stop its holder", taken): {Port: taken},

		"cannot listen on port 65536":                 {Port: 65536},
		`cannot listen on "127.0.0.1:80"`:             {Address: "127.0.0.1:80"},
		"cannot use a certificate without its key":    {TLSCertFile: "cert.pem"},
		"cannot load the certificate /missing/a with": {TLSCertFile: "/missing/a", TLSKeyFile: "/missing/b"},
	} {
		config.RootDir = t.TempDir()
		_, err := Listen(config)
		wantPrefix(t, "error", fmt.Sprint(err), want)
		if strings.Contains(fmt.Sprint(err), "\n") {
			t.Errorf("%q is more than one line", err)
		}
	}
}

func TestTokensAreKeptPrivateAndRepaired(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "tokens")
	admin, read := filepath.Join(dir, "admin"), filepath.Join(dir, "read")
	first := must(loadTokens(dir))
	wantPrivate(t, admin, read)

	check(os.Chmod(admin, 0o644))
	if must(loadTokens(dir)) != first {
		t.Error("a second start changed the tokens")
	}
	wantPrivate(t, admin)

	for _, damaged := range []string{"", "\n", "short", strings.Repeat("\x00", 27)} {
		check(os.WriteFile(admin, []byte(damaged), 0o600))
		repaired := must(loadTokens(dir))
		if _, ok := repaired.bearer([]string{"Bearer " + damaged}); ok {
			t.Errorf("%q is accepted as a token", damaged)
		}
		if caller, _ := repaired.bearer([]string{"Bearer " + string(must(os.ReadFile(admin)))}); caller.Level != Admin || repaired.read != first.read {
			t.Errorf("after %q, the stored tokens do not work", damaged)
		}
	}

	check(os.WriteFile(admin, must(os.ReadFile(read)), 0o600))
	_, err := loadTokens(dir)
	wantPrefix(t, "equal tokens", fmt.Sprint(err), "cannot use one token for both")
}

func wantPrivate(t *testing.T, paths ...string) {
	t.Helper()
	for _, path := range paths {
		if mode := must(os.Stat(path)).Mode(); mode != 0o600 {
			t.Errorf("%s has mode %v", path, mode)
		}
	}
}

func certificateFor(config Config) *x509.Certificate {
	gate := must(Listen(config))
	defer gate.Close()
	return gate.tls.Certificates[0].Leaf
}

func TestCertificateIgnoresTheClock(t *testing.T) {
	config := Config{RootDir: t.TempDir(), Hostname: "Box.lan", Address: "127.0.0.7"}
	var made *x509.Certificate
	// The clock in a bubble starts in the year 2000.
	synctest.Test(t, func(*testing.T) { made = certificateFor(config) })
	if !certificateFor(config).Equal(made) {
		t.Error("it was renewed once the clock was right")
	}
	wantPrivate(t, filepath.Join(config.RootDir, "tls", "key.pem"))
	roots := x509.NewCertPool()
	roots.AddCert(made)
	for _, name := range []string{"localhost", "127.0.0.1", "::1", "box.lan", "127.0.0.7"} {
		for _, year := range []int{1971, 2030, 2200} {
			if _, err := made.Verify(x509.VerifyOptions{DNSName: name, Roots: roots, CurrentTime: time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)}); err != nil {
				t.Errorf("%s in %d: %v", name, year, err)
			}
		}
	}
}

func TestCertificateIsRenewedOnlyWhenUnusable(t *testing.T) {
	_, otherKey, err := certs.Make("other", certs.Server(nil), nil)
	check(err)
	overwrite := func(name string, data []byte) func(*Config) {
		return func(c *Config) { check(os.WriteFile(filepath.Join(c.RootDir, "tls", name), data, 0o600)) }
	}
	for name, test := range map[string]struct {
		change  func(*Config)
		renewed bool
	}{
		"every address":     {func(c *Config) { c.Address = "0.0.0.0" }, false},
		"a name unfit":      {func(c *Config) { c.Hostname = "büro 1" }, false},
		"another host name": {func(c *Config) { c.Hostname = "other" }, true},
		"another address":   {func(c *Config) { c.Address = "127.0.0.9" }, true},
		"an empty file":     {overwrite("cert.pem", nil), true},
		"the wrong key":     {overwrite("key.pem", otherKey), true},
	} {
		config := Config{RootDir: t.TempDir(), Hostname: "box"}
		before := certificateFor(config)
		test.change(&config)
		after := certificateFor(config)
		if after.Equal(before) == test.renewed {
			t.Errorf("%s: want renewed = %v", name, test.renewed)
		}
		dir := filepath.Join(config.RootDir, "tls")
		if !must(tls.LoadX509KeyPair(dir+"/cert.pem", dir+"/key.pem")).Leaf.Equal(after) {
			t.Errorf("%s: the stored certificate is not the one served", name)
		}
	}
}

func TestGivenCertificateIsServed(t *testing.T) {
	dir := t.TempDir()
	must(selfSigned(dir, []string{"localhost"}))
	gate := serve(t, Config{TLSCertFile: dir + "/cert.pem", TLSKeyFile: dir + "/key.pem"})
	wantPrefix(t, "https", gate.get(gate.url("https", "localhost")+"/open"), "200")
}
