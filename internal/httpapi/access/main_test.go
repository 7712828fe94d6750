package access

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/golang/glog"
	"go.uber.org/goleak"
)

// The test binary runs again in these roles, as another process or user.
const (
	callVariable  = "ACCESS_TEST_CALL"
	nameVariable  = "ACCESS_TEST_NAME"
	serveVariable = "ACCESS_TEST_SERVE"
)

func TestMain(m *testing.M) {
	_ = flag.Set("logtostderr", "true")
	flag.Parse()
	var err error
	switch {
	case os.Getenv(callVariable) != "":
		err = playCaller(os.Getenv(callVariable), os.Getenv(nameVariable))
	case os.Getenv(serveVariable) != "":
		err = playServer(os.Getenv(serveVariable))
	default:
		goleak.VerifyTestMain(m, goleak.IgnoreCurrent())
		return
	}
	if err != nil {
		glog.Exit(err)
	}
	// Not os.Exit, before which the race detector sleeps for a second.
	syscall.Exit(0)
}

func playCaller(url, name string) error {
	if name != "" {
		if err := os.WriteFile("/proc/self/comm", []byte(name), 0); err != nil {
			return err
		}
	}
	response, err := http.Get(url)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(response.Body)
	fmt.Printf("%d %s", response.StatusCode, body)
	return err
}

// playServer serves until its standard input ends.
func playServer(rootDir string) error {
	gate, err := Listen(Config{RootDir: rootDir})
	if err != nil {
		return err
	}
	go func() { _ = newTestServer(gate).Serve(gate) }()
	fmt.Println(gate.URL())
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

// newTestServer answers with the caller's name, or with the refusal.
func newTestServer(gate *Gate) *http.Server {
	rules := map[string]Rule{"/public": {Level: Public}, "/open": {Level: Open}, "/read": {Level: Read}, "/admin": {Level: Admin}, "/run": {Level: Admin, NoBrowser: true}}
	return &http.Server{ConnContext: gate.ConnContext, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, err := gate.Check(r, rules[r.URL.Path])
		text := caller.Name
		if refusal, ok := errors.AsType[*Refusal](err); ok {
			w.WriteHeader(refusal.Status)
			text = refusal.Message
		}
		_, _ = io.WriteString(w, text)
	})}
}

type testGate struct {
	*Gate
	rootDir string
	client  *http.Client
}

func serve(t testing.TB, config Config, adjust ...func(*Gate)) *testGate {
	t.Helper()
	if config.RootDir == "" {
		config.RootDir = t.TempDir()
	}
	gate := must(Listen(config))
	for _, change := range adjust {
		change(gate)
	}
	server := newTestServer(gate)
	go func() { _ = server.Serve(gate) }()
	t.Cleanup(func() { _ = server.Close() })

	roots := x509.NewCertPool()
	certFile := config.TLSCertFile
	if certFile == "" {
		certFile = filepath.Join(config.RootDir, "tls", "cert.pem")
	}
	roots.AppendCertsFromPEM(must(os.ReadFile(certFile)))
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	return &testGate{Gate: gate, rootDir: config.RootDir, client: &http.Client{Transport: transport, Timeout: time.Minute}}
}

func (g *testGate) bearer(name string) string {
	return "Authorization: Bearer " + strings.TrimSpace(string(must(os.ReadFile(filepath.Join(g.rootDir, "tokens", name)))))
}

func (g *testGate) url(scheme, host string) string {
	return scheme + "://" + net.JoinHostPort(host, fmt.Sprint(AddrPort(g.Addr()).Port()))
}

// get returns "<status> <body>".
func (g *testGate) get(url string, headers ...string) string {
	request := must(http.NewRequest(http.MethodGet, url, nil))
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			request.Host = value
		} else {
			request.Header.Add(name, value)
		}
	}
	response := must(g.client.Do(request))
	defer response.Body.Close()
	return fmt.Sprintf("%d %s", response.StatusCode, must(io.ReadAll(response.Body)))
}

// again prepares this binary to run as a user, or as ours when that is nil.
func again(user *syscall.Credential, variables ...string) *exec.Cmd {
	// Other users may not enter the directory that the binary is in.
	command := exec.Command("/proc/self/exe")
	command.Dir = "/"
	command.Env = variables
	command.Stderr = os.Stderr
	command.SysProcAttr = &syscall.SysProcAttr{Credential: user}
	return command
}

func getAs(user *syscall.Credential, url string) string {
	return string(must(again(user, callVariable+"="+url).Output()))
}

// serveAs returns the URL of a server that runs as user.
func serveAs(t *testing.T, user *syscall.Credential) string {
	t.Helper()
	rootDir := publicDir(t)
	check(os.Chown(rootDir, int(user.Uid), int(user.Gid)))
	command := again(user, serveVariable+"="+rootDir)
	input, output := must(command.StdinPipe()), must(command.StdoutPipe())
	check(command.Start())
	t.Cleanup(func() {
		_ = input.Close()
		_ = command.Wait()
	})
	return strings.TrimSpace(must(bufio.NewReader(output).ReadString('\n')))
}

// publicDir can be entered by every user, unlike t.TempDir.
func publicDir(t *testing.T) string {
	dir := must(os.MkdirTemp("/tmp", "access"))
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	check(os.Chmod(dir, 0o755))
	return dir
}

func wantPrefix(t *testing.T, what, got, want string) {
	t.Helper()
	if !strings.HasPrefix(got, want) {
		t.Errorf("%s: got %q, want it to start with %q", what, got, want)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
