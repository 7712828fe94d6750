package testkit

import "testing"

// CNIPlugins returns the directory of the plugins that the private containerds use.
func CNIPlugins(t testing.TB) string {
	t.Helper()
	dir, err := cniPlugins()
	if err != nil {
		t.Fatalf("cannot build the CNI plugins: %v", err)
	}
	return dir
}
