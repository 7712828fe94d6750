//go:build e2e

package testkit

import (
	"crypto/rand"
	"strings"
	"testing"
)

func TestImageRunsChainsAndCanWriteToTmp(t *testing.T) {
	got := Docker(t, "run", "--rm", "--network=none", Image(t), "write", "/tmp/a", "one", "--", "cat", "/tmp/a", "--", "pwd")
	if want := "one\n/"; got != want {
		t.Errorf("output = %q, want %q", got, want)
	}
}

func TestImageCanSendFromAFalseSource(t *testing.T) {
	owner := rand.Text()
	CleanUpOwner(t, owner)
	// With only loopback, nothing leaves the container.
	id := Docker(t, "run", "--detach", "--network=none", "--label=podagent.owner="+owner, Image(t), "udp-echo", ":53")
	Eventually(t, "the datagram arrives", func() bool {
		Docker(t, "exec", id, "/demo", "udp-from", "127.0.0.9:7", "127.0.0.1:53", "not", "me")
		return strings.Contains(Docker(t, "logs", id), "from 127.0.0.9: not me")
	})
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
