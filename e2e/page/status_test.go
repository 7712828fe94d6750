//go:build e2e

package page

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"podagent/internal/testkit"
	"podagent/internal/testkit/node"
)

const shop = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: app, image: IMAGE, args: [alloc, "24", --, serve]}]
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec: {selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}
---
apiVersion: v1
kind: Pod
metadata: {name: unmounted-with-a-very-long-name-that-no-phone-could-show-on-one-line}
spec:
  containers: [{name: app, image: IMAGE, volumeMounts: [{name: data, mountPath: /data}]}]
  volumes: [{name: data, hostPath: {path: '/absent/MARKUP', type: Directory}}]
`

const badLabel = `apiVersion: v1
kind: Pod
metadata:
  name: 'MARKUP'
  labels: {tier: 'MARKUP'}
spec:
  containers: [{name: app}]
`

// The steps share an agent and a tab, and each begins on the overview.
func TestStatus(t *testing.T) {
	t.Parallel()
	agent := node.OnDocker(t, fmt.Sprint("-port=", testkit.FreePort(t)), "-hostname_override=box")
	agent.Start()
	p := open(t, agent.URL)
	for _, step := range []func(*tab, *node.Node){
		emptyState, troubleComesFirst, plotsHaveUnits, refreshKeepsThePlace, liveLog, hiddenTabIsQuiet, longLog, agentGoesAndReturns,
	} {
		step(p, agent)
		p.want("document.querySelectorAll('.parsed').length", "0")
	}
}

func emptyState(p *tab, _ *node.Node) {
	p.await("#pods", "No pods yet", "curl --data-binary @pod.yaml")
	p.await("header", "Agent healthy", "box")
	p.want(find("#trouble"), "<nil>")
	p.checkLayout("empty")
	background := "getComputedStyle(document.body).backgroundColor"
	p.setScheme("dark")
	p.want(background, "rgb(17, 20, 26)")
	p.setScheme("light")
	p.want(background, "rgb(244, 245, 247)")
}

func troubleComesFirst(p *tab, agent *node.Node) {
	agent.WriteFile(markup+".yaml", manifest(p.T, badLabel))
	agent.WriteFile("typo.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: typo}\ndate: {}\n")
	agent.Post(manifest(p.T, shop) +
		pod(p.T, "crash", `echo, giving up, --, exit, "3"`) +
		pod(p.T, "talker", `echo, 'MARKUP', --, echo, "\e[31mred\e[0m", --, tick, 200ms`))
	p.await("#trouble", markup+".yaml:4", markup+".yaml:7", "spec.containers[0].image", "Nothing in this manifest runs",
		"CrashLoopBackOff", "exited with code 3", "FailedMount", "/absent/"+markup)
	p.await("#pods", "2 of 4 ready")
	p.want(find("#overview section")+".id", "trouble")
	p.await("#pods tbody tr:last-child", "shop/web", "Ready")
	p.until("Number(" + find(`#pods [data-key="default/crash"] [data-title=Restarts]`) + ".innerText) > 0")
	p.await("#workloads", "shop/web", "Available", "1 of 1 ready")
	p.await("#services", "80/TCP → 1 endpoint")
	p.await("#warnings", "typo.yaml:4")
	p.await("#events", "/absent/"+markup)
	p.until(`/^\(\d+\) box podagent$/.test(document.title)`)
}

func plotsHaveUnits(p *tab, _ *node.Node) {
	// The pod holds 24 MiB beside the program itself.
	p.until(`/^(2[4-9]|3\d)(\.\d)? MiB$/.test(` + find(`#pods [data-key^="shop/web"] [data-title=Memory]`) + ".innerText)")
	p.await(`#pods [data-key^="shop/web"] [data-title=CPU]`, "mCPU")
	p.until(`[...document.querySelectorAll('#machine .line')].filter(line => line.getBBox().width > 0).length >= 2`)
	p.want(`/core|mCPU/.test(`+find("#machine .plot:first-child .y-axis")+".innerText)", "true")
	p.await("#machine .plot:last-child .y-axis", "iB")
	p.await("#machine .x-axis", "min ago", "now")
	p.checkLayout("overview")
}

const talkerLink = `#pods a[href="#pod/default/talker"]`

func refreshKeepsThePlace(p *tab, agent *node.Node) {
	p.resize(phone)
	p.tabTo(talkerLink)
	p.eval("getSelection().selectAllChildren(document.activeElement)")
	agent.Post(pod(p.T, "flood", `await, /tmp/go, --, lines, "20000", --, echo, `+strings.Repeat("x", 5000)+`, --, sleep`))
	p.await("#pods", "3 of 5 ready")
	p.want("document.activeElement === "+find(talkerLink), "true")
	p.want("String(getSelection())", "default/talker")

	// The row itself moves up while its pod is not ready, and back.
	agent.Post(strings.Replace(pod(p.T, "talker", `echo, 'MARKUP', --, echo, "\e[31mred\e[0m", --, tick, 200ms`), "args:", "envFrom: [{configMapRef: {name: late}}], args:", 1))
	p.await(`#pods [data-key="default/talker"]`, "CreateContainerConfigError")
	agent.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: late}}")
	p.await(`#pods [data-key="default/talker"] [data-title=Restarts]`, "1")
	p.await(`#pods [data-key="default/talker"] .badge.good`, "Ready")
	p.want("document.activeElement === "+find(talkerLink), "true")
	p.want("String(getSelection())", "default/talker")
	p.want("scrollY > 0", "true")
	p.resize(desktop)
}

const (
	logBox   = "document.getElementById('log-lines')"
	ticks    = "(" + logBox + `.innerText.match(/(?<=tick )\d+/g) ?? []).map(Number)`
	logAtEnd = logBox + ".scrollHeight - " + logBox + ".scrollTop - " + logBox + ".clientHeight < 20"
)

// awaitTicks waits for n more, and fails if one is missing or there twice.
func (p *tab) awaitTicks(n int) {
	p.Helper()
	p.until(fmt.Sprint(ticks, ".length >= ", p.eval(ticks+".length"), " + ", n))
	p.want(ticks+".every((tick, i, all) => tick === all[0] + i)", "true")
}

func liveLog(p *tab, _ *node.Node) {
	p.press("Enter")
	p.await("#pod", "default/talker", "tier=front", "Live", "Resource use")
	p.want("document.activeElement.id", "pod-name")
	p.await("#log-lines", markup, " red\n")
	p.until(logBox + ".scrollTop > 50")
	p.want(logAtEnd, "true")
	p.eval(logBox + ".scrollTop = 10")
	p.awaitTicks(5)
	p.want(logBox+".scrollTop", "10")
	p.checkLayout("pod")
	p.want("document.querySelectorAll('.parsed').length", "0")

	p.tabTo("#back")
	p.press("Enter")
	p.until("document.activeElement === " + find(talkerLink))
	testkit.Eventually(p, "the log is closed", func() bool { _, underWay := p.calls("containerLogs"); return underWay == 0 })

	p.eval("location.hash = '#pod/default/crash'")
	p.await("#log", "giving up", "This run has ended")
	p.await("#pod", "Last run: Error with code 3")
	p.checkLayout("crash")
	p.eval("location.hash = '#pod/default/absent'")
	p.await("#pod", "There is no such pod")
}

func hiddenTabIsQuiet(p *tab, agent *node.Node) {
	p.eval("location.hash = '#pod/default/talker'")
	p.awaitTicks(1)
	p.setWindow("minimized")
	testkit.Eventually(p, "no call is under way", func() bool { _, underWay := p.calls("/"); return underWay == 0 })
	before, _ := p.calls("/")
	// 25 ticks take longer than two rounds of polling.
	agent.AwaitBody("/containerLogs/talker/app", fmt.Sprintf("tick %s\n", p.eval(ticks+".at(-1) + 25")))
	if after, _ := p.calls("/"); after != before {
		p.Errorf("the hidden tab made %d calls", after-before)
	}
	p.setWindow("normal")
	p.awaitTicks(27)
}

func longLog(p *tab, agent *node.Node) {
	p.eval("location.hash = '#pod/default/flood'")
	p.await("#pod-name", "flood")
	p.await("#log-state", "Live")
	agent.Call(http.StatusOK, "POST", "/run/flood/app?cmd=/demo+touch+/tmp/go", "")
	p.await("#log-lines", "line 20000\n", "x… (cut)")
	p.want(logBox+".childElementCount", "2000")
	p.want(logBox+".lastChild.textContent.length < 2100", "true")
	p.want(logAtEnd, "true")
	p.checkLayout("flood")

	agent.Call(http.StatusOK, "POST", "/pods/default/flood/restart", "")
	p.await("#log-lines", "the container was restarted")
	p.tabTo("#log-previous")
	p.press(" ")
	p.until(logBox + ".childElementCount === 500")
	p.await("#log-lines", "line 20000\n")
}

func agentGoesAndReturns(p *tab, agent *node.Node) {
	p.eval("location.hash = '#pod/default/talker'")
	p.await("#log-lines", "tick")
	p.expect("net::ERR_", "status of 503")
	agent.Stop()
	p.await("#offline", "The agent does not answer", "how things stood")
	p.await("header", "Unreachable")
	p.await("#pod", "default/talker")
	p.checkLayout("offline")

	agent.Must(os.Remove(filepath.Join(agent.Config, markup+".yaml")))
	agent.Start()
	p.await("header", "Agent healthy")
	p.want(find("#offline")+".innerText", "")
	p.until(ticks + ".at(-1) > " + p.eval(ticks+".at(-1)"))
	p.awaitTicks(1)
	p.eval("location.hash = ''")
	p.until("!" + find("#trouble") + ".innerText.includes('Manifest')")
}
