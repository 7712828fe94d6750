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
