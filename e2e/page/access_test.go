//go:build e2e

package page

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"podagent/internal/testkit/node"
)

func (p *tab) signIn(token string) {
	p.Helper()
	p.until("document.activeElement.id === 'token' && document.activeElement.checkVisibility()")
	p.do("Input.insertText", params{"text": token})
	p.press("Enter")
}

// The browser calls as a phone would: over TLS, by the machine's name, and with no trust of its own.
func TestTokens(t *testing.T) {
	t.Parallel()
	agent := node.OnDocker(t, "-require_token")
	agent.SendToken = true
	agent.Start()
	agent.Post(pod(t, "crash", `echo, giving up, --, exit, "3"`))
	token := func(name string) string {
		content, err := os.ReadFile(filepath.Join(agent.Root, "tokens", name))
		agent.Must(err)
		return strings.TrimSpace(string(content))
	}

	p := open(t, strings.Replace(agent.URL, "http://127.0.0.1", "https://"+otherName, 1), "status of 401", "status of 403")
	p.await("#sign-in", "A token is needed")
	p.want(find("#overview")+".childElementCount", "0")
	p.checkLayout("sign-in")
	p.signIn("not-the-token-of-this-agent")
	p.await("#refusal", "does not know that token")
	p.signIn("“quoted”")
	p.await("#refusal", "not a token")
	p.eval(find("#token") + ".select()")

	p.signIn(token("read"))
	p.await("#trouble", "default/crash", "CrashLoopBackOff")
	p.await("#limits", "need the admin token")
	p.await("#machine", "iB")
	p.checkLayout("read")
	p.eval("location.hash = '#pod/default/crash'")
	p.await("#pod", "with code 3", "need the admin token")
	if shown := p.text("body"); strings.Contains(shown, "tier=front") || p.text("#log") != "" {
		t.Errorf("the read token sees too much:\n%s", shown)
	}
	if made, _ := p.calls("/manifests"); made != 1 {
		t.Errorf("the read token was refused %d times, and each is a line in the agent's log", made)
	}

	p.tabTo("#forget")
	p.press("Enter")
	p.signIn(token("admin"))
	p.await("#pod", "tier=front", "giving up")
	p.eval("window.old = true")
	p.do("Page.reload", nil)
	p.until("!window.old")
	p.await("#pod", "giving up")
	p.want("localStorage.length + document.cookie", "0")

	p.tabTo("#forget")
	p.press("Enter")
	p.await("#sign-in", "A token is needed")
	p.want("sessionStorage.length", "0")
	p.want("/giving up|tier=front/.test(document.body.textContent)", "false")
	for _, secret := range []string{token("read"), token("admin")} {
		if made, _ := p.calls(secret); made > 0 || strings.Contains(p.eval("location.href")+agent.Log(), secret) {
			t.Error("a token is in an address or in the agent's log")
		}
	}
}

// An agent with no engine starts no container, so this one is cheap.
func TestUnhealthyAgentAndPolicy(t *testing.T) {
	t.Parallel()
	agent := node.New(t)
	agent.Flags = []string{"-docker_endpoint=unix://" + filepath.Join(agent.Dir, "absent.sock")}
	agent.Start()
	p := open(t, agent.URL, "status of 503")
	p.await("header", "Agent unhealthy")
	p.await("#trouble", "The agent", "Unhealthy")

	// The browser enforces the policy, and a violation is a complaint that the other tests would see.
	p.want(`try { document.createElement('p').innerHTML = '<b>'; 'parsed' } catch (error) { error.name }`, "TypeError")
	p.want(`{ const style = document.createElement('style'); style.append('p {}'); document.head.append(style); style.sheet }`, "<nil>")
	violations := []string{"TrustedHTML", "style-src"}
	p.expect(violations...)
	for _, violation := range violations {
		agent.Eventually("a complaint about "+violation, func() bool {
			p.mu.Lock()
			defer p.mu.Unlock()
			return strings.Contains(strings.Join(p.complaints, ""), violation)
		})
	}
}
