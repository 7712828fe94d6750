package agent_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"podagent/agent"
	"podagent/agent/container"
	"podagent/agent/internal/network/fakenet"
)

// These are of the Service web in testdata/format1, which the release carried in a sandbox.
const (
	releasedGateway   = "cb8e4fea-287d-4d32-a2e1-1788f76dffc3"
	releasedClusterIP = "10.0.254.67"
)

func (w *world) expectGateway(want bool) {
	w.Helper()
	_, runs := w.runtime.Running("_svc.web", container.SandboxName)
	if handover := w.net.Rules().Handover; runs != want || !want && len(handover) > 0 {
		w.Fatalf("the gateway runs: %t, and the rules hand over %v", runs, handover)
	}
}

func TestAGatewayIsRetiredOnceItsConnectionsEnd(t *testing.T) {
	scenario(t, func(w *world) {
		w.thaw(format1)
		w.net.SetConnections("10.0.0.9:8080")
		released := w.net.Calls(fakenet.ReleaseNetwork)
		for range 2 {
			w.restart()
			w.pass(time.Minute)
			w.expectGateway(true)
			routed := w.routed("web")
			if handover := fmt.Sprint(w.net.Rules().Handover); len(routed) == 0 || handover != "["+releasedClusterIP+"]" {
				w.Fatalf("the Service leads to %v, and the rules hand over %s", routed, handover)
			}
			w.expectLeads(releasedClusterIP, 80, routed...)
			w.expectLeads("", 30000, routed...)
			w.expectServiceReason("web", "", "")
		}
		if _, err := os.Stat(filepath.Join(w.config.RootDir, "pods", releasedGateway)); err == nil || strings.Contains(w.inventory(), "_svc.") {
			w.Errorf("the gateway keeps its directory, or is among:\n%s", w.inventory())
		}
		if w.net.Calls(fakenet.ReleaseNetwork) > released {
			w.Error("the runtime's network was given up beside a gateway")
		}

		w.net.SetConnections()
		w.pass(5 * time.Second)
		w.expectGateway(false)
		w.expect("", "")
		if kept := fmt.Sprint(w.net.Kept()); kept != "["+releasedClusterIP+"]" {
			w.Errorf("the runtime keeps its pods from %s", kept)
		}
	})
}

func TestAGatewayLeavesTheStore(t *testing.T) {
	scenario(t, func(w *world) {
		w.thaw(format1)
		w.restart()
		w.post(simple("new", "app:1"))
		if strings.Contains(fixtureText(w.T, filepath.Join(w.config.RootDir, "catalog.json")), releasedGateway) {
			w.Error("the store still has it")
		}
	})
}

func TestAGatewayStaysUntilItsServiceIsSettled(t *testing.T) {
	for _, method := range []fakenet.Method{fakenet.Open, fakenet.Program, fakenet.Sync} {
		t.Run(string(method), func(t *testing.T) {
			scenario(t, func(w *world) {
				w.thaw(format1)
				w.net.Fail(method, errors.New("no"))
				w.restart()
				w.pass(2 * time.Minute)
				w.expectGateway(true)
				w.net.Intercept(nil)
				w.pass(time.Minute)
				w.expectGateway(false)
				w.expect("", "")
			})
		})
	}
}

func TestAGatewayGoesWithItsService(t *testing.T) {
	scenario(t, func(w *world) {
		w.thaw(format1)
		w.net.SetConnections("10.0.0.9:8080")
		w.restart()
		w.send(agent.Delete, service("web"))
		w.pass(10 * time.Second)
		w.expectGateway(false)
	})
}
