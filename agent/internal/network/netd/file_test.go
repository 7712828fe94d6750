package netd

import (
	"errors"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/miekg/dns"

	"podagent/internal/host/statefile"
)

// The fixture is never edited: one release's agent writes what another's program reads.
func TestFormat1(t *testing.T) {
	const fixture = "testdata/format1.json"
	config, err := Load(fixture)
	must(t, err)
	path := filepath.Join(t.TempDir(), "netd.json")
	must(t, Save(path, config))
	want, _ := os.ReadFile(fixture)
	if got, _ := os.ReadFile(path); string(got) != string(want) || config.Services[1].Members[0].Hostname != "db-0" {
		t.Errorf("it was written back as %s", got)
	}
	must(t, os.WriteFile(path, []byte(`{"version":2,"data":[]}`), 0o600))
	if _, err := Load(path); !errors.Is(err, statefile.ErrNewer) {
		t.Errorf("a later format: %v", err)
	}
	if Save(path, Config{Listen: netip.MustParseAddrPort("0.0.0.0:53")}) == nil {
		t.Error("a server on every address was accepted")
	}
}

func TestEachQuerySeesTheFileAsItIs(t *testing.T) {
	r := serve(t, Config{Services: services()})
	expect := func(want string) {
		t.Helper()
		if got := summary(r.send(udp, question("web"+shop, dns.TypeA))); got != "A "+want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
	for i := range byte(10) {
		// Two saves would bring back the inode, with the same size and often the same time.
		r.Services[0].ClusterIP = netip.AddrFrom4([4]byte{10, 88, 128, i})
		must(t, errors.Join(Save(r.path, r.Config), Save(r.path, r.Config)))
		expect(r.Services[0].ClusterIP.String())
	}
	for _, content := range []string{`{"version":1,"da`, `{"version":1,"data":{}}`, `{"version":2}`, ""} {
		if content == "" {
			must(t, os.Remove(r.path))
		} else {
			must(t, os.WriteFile(r.path, []byte(content), 0o600))
		}
		expect("10.88.128.9")
		if err := Sync(t.Context(), r.Listen); err == nil || !strings.Contains(err.Error(), "cannot read") {
			t.Errorf("Sync with %q: %v", content, err)
		}
	}
	if r.reload(); r.logs("last good") != 1 {
		t.Errorf("the damage was logged %d times", r.logs("last good"))
	}
}

func TestListenChanges(t *testing.T) {
	r := serve(t, Config{})
	old := r.Listen
	r.Listen = freeAddress(t)
	must(t, Save(r.path, r.Config))
	must(t, Sync(t.Context(), old))
	must(t, Sync(t.Context(), r.Listen))
	if err := Sync(t.Context(), old); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("at the old address: %v", err)
	}
}

func TestSyncKnowsAnotherServer(t *testing.T) {
	if err := Sync(t.Context(), upstream(t, tellTransport)); err == nil || !strings.Contains(err.Error(), "another") {
		t.Errorf("got %v", err)
	}
}

func TestAnyExecutableIsTheProgramByItsName(t *testing.T) {
	self, err := os.Executable()
	must(t, err)
	path, listen := filepath.Join(t.TempDir(), "netd.json"), freeAddress(t)
	command := func() *exec.Cmd { return &exec.Cmd{Path: self, Args: []string{"/bin/" + Program, path}} }
	if output, err := command().CombinedOutput(); err == nil || !strings.Contains(string(output), "netd.json: no such file") {
		t.Errorf("without its file: %v, %s", err, output)
	}
	must(t, Save(path, Config{Listen: listen}))
	program := command()
	must(t, program.Start())
	t.Cleanup(func() { _ = program.Process.Kill() })
	eventually(t, "it answers", func() bool { return Sync(t.Context(), listen) == nil })
	must(t, program.Process.Signal(syscall.SIGTERM))
	must(t, program.Wait())
}
