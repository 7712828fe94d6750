package access

import (
	"os"
	"testing"
)

// Clients hold copies of the tokens, so an upgrade must keep them.
func TestStoredTokensStayValid(t *testing.T) {
	root := t.TempDir()
	if err := os.CopyFS(root, os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	gate := must(Listen(Config{RootDir: root}))
	defer gate.Close()
	for secret, want := range map[string]Level{"NOTAREALADMINTOKENAAAAAAAA": Admin, "NOTAREALREADTOKENAAAAAAAAA": Read} {
		if caller, ok := gate.tokens.bearer([]string{"Bearer " + secret}); !ok || caller.Level != want {
			t.Errorf("%s gives %+v, %t", secret, caller, ok)
		}
	}
}

func TestEndpointOfFormat1Opens(t *testing.T) {
	endpoint, err := LoadEndpoint("testdata/format1")
	if err != nil {
		t.Fatal(err)
	}
	chain, err := endpoint.Certificates()
	if err != nil {
		t.Fatal(err)
	}
	if endpoint.URL != "https://127.0.0.1:10250" || endpoint.Hostname != "box" ||
		endpoint.CertFile != "/var/lib/podagent/tls/cert.pem" || chain[0].Subject.CommonName != "box" {
		t.Errorf("got %+v", endpoint)
	}
}
