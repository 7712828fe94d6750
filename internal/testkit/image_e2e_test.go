//go:build e2e

package testkit

import (
	"crypto/rand"
	"testing"
)

func TestImageRunsChainsAndCanWriteToTmp(t *testing.T) {
	got := Docker(t, "run", "--rm", "--network=none", Image(t), "write", "/tmp/a", "one", "--", "cat", "/tmp/a", "--", "pwd")
	if want := "one\n/"; got != want {
		t.Errorf("output = %q, want %q", got, want)
	}
}

func TestCleanUpOwnerRemovesOnlyThatOwners(t *testing.T) {
	leaving, staying := rand.Text(), rand.Text()
	CleanUpOwner(t, staying)
	kept := Docker(t, "create", "--label=podagent.owner="+staying, Image(t))
	t.Run("owner", func(t *testing.T) {
		CleanUpOwner(t, leaving)
		network := Docker(t, "network", "create", "--label=podagent.owner="+leaving, leaving)
		Docker(t, "run", "--detach", "--network="+network, "--label=podagent.owner="+leaving, Image(t))
	})
	filter := "--filter=label=podagent.owner=" + leaving
	if left := Docker(t, "ps", "-aq", filter) + Docker(t, "network", "ls", "-q", filter); left != "" {
		t.Errorf("left behind: %s", left)
	}
	Docker(t, "inspect", kept)
}
