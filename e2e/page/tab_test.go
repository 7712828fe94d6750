//go:build e2e

package page

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"podagent/internal/testkit"
)

// tab is one page in a window of its own. The test fails if it reports an
// error or a violation of its policy, or calls anything but its own origin.
type tab struct {
	*testing.T
	session, target, origin string

	mu         sync.Mutex
	requests   []string
	unfinished map[string]string
	complaints []string
	// expected holds parts of the complaints that the test provokes.
	expected []string
}

func open(t *testing.T, origin string, expected ...string) *tab {
	t.Helper()
	p := &tab{T: t, origin: origin, expected: expected, unfinished: map[string]string{}}
	p.must(chromium.network.admit(t, origin[strings.LastIndex(origin, ":")+1:]))
	var made struct{ TargetID, SessionID string }
	p.must(chromium.call("", "Target.createTarget", params{"url": "about:blank", "newWindow": true}, &made))
	p.must(chromium.call("", "Target.attachToTarget", params{"targetId": made.TargetID, "flatten": true}, &made))
	p.session, p.target = made.SessionID, made.TargetID
	chromium.listen(p.session, p.note)
	t.Cleanup(p.close)
	for _, domain := range []string{"Runtime", "Log", "Network"} {
		p.do(domain+".enable", nil)
	}
	p.resize(desktop)
	p.do("Page.navigate", params{"url": origin + "/"})
	return p
}

func (p *tab) expect(complaints ...string) { p.expected = append(p.expected, complaints...) }

func (p *tab) note(event message) {
	var about struct {
		RequestID string
		Request   struct{ URL string }
		Entry     struct{ Level string }
	}
	_ = json.Unmarshal(event.Params, &about)
	p.mu.Lock()
	defer p.mu.Unlock()
	switch event.Method {
	case "Network.requestWillBeSent":
		p.requests, p.unfinished[about.RequestID] = append(p.requests, about.Request.URL), about.Request.URL
	case "Network.loadingFinished", "Network.loadingFailed":
		delete(p.unfinished, about.RequestID)
	case "Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded":
		if about.Entry.Level != "verbose" {
			p.complaints = append(p.complaints, string(event.Params))
		}
	}
}

func (p *tab) close() {
	if p.Failed() {
		p.Logf("the page shows:\n%.4000s", p.text("body"))
	}
	p.mu.Lock()
	for _, complaint := range p.complaints {
		if !slices.ContainsFunc(p.expected, func(part string) bool { return strings.Contains(complaint, part) }) {
			p.Errorf("in the console: %s", complaint)
		}
	}
	for _, url := range p.requests {
		if !strings.HasPrefix(url, p.origin+"/") {
			p.Errorf("the page called %.200s", url)
		}
	}
	p.mu.Unlock()
	p.must(chromium.call("", "Target.closeTarget", params{"targetId": p.target}, nil))
}

// calls counts the requests so far, and those under way, whose address holds part.
func (p *tab) calls(part string) (made, underWay int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, url := range p.requests {
		made += min(1, strings.Count(url, part))
	}
	for _, url := range p.unfinished {
		underWay += min(1, strings.Count(url, part))
	}
	return made, underWay
}

func (p *tab) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *tab) do(method string, arguments params) {
	p.Helper()
	p.must(chromium.call(p.session, method, arguments, nil))
}

// eval returns the value of a script's last expression as a string.
func (p *tab) eval(script string) string {
	p.Helper()
	var got struct {
		Result           struct{ Value any }
		ExceptionDetails json.RawMessage
	}
	p.must(chromium.call(p.session, "Runtime.evaluate", params{"expression": script, "returnByValue": true, "awaitPromise": true}, &got))
	if got.ExceptionDetails != nil {
		p.Fatalf("%s: %s", script, got.ExceptionDetails)
	}
	return fmt.Sprint(got.Result.Value)
}

func find(selector string) string { return "document.querySelector(" + strconv.Quote(selector) + ")" }

// text is what the user sees of an element: nothing, if it is absent or hidden.
func (p *tab) text(selector string) string {
	p.Helper()
	return p.eval(find(selector) + "?.checkVisibility() ? " + find(selector) + ".innerText : ''")
}

func (p *tab) await(selector string, parts ...string) {
	p.Helper()
	for _, part := range parts {
		testkit.Eventually(p, selector+" shows "+part, func() bool { return strings.Contains(p.text(selector), part) })
	}
}

func (p *tab) until(condition string) {
	p.Helper()
	testkit.Eventually(p, condition, func() bool { return p.eval(condition) == "true" })
}

func (p *tab) want(script, value string) {
	p.Helper()
	if got := p.eval(script); got != value {
		p.Errorf("%s is %.300q, want %q", script, got, value)
	}
}

func (p *tab) press(key string) {
	p.Helper()
	code := map[string]rune{"Tab": '\t', "Enter": '\r', " ": ' '}[key]
	p.do("Input.dispatchKeyEvent", params{"type": "keyDown", "key": key, "windowsVirtualKeyCode": code, "text": string(code)})
	p.do("Input.dispatchKeyEvent", params{"type": "keyUp", "key": key, "windowsVirtualKeyCode": code})
}

// tabTo reaches an element with the keyboard alone.
func (p *tab) tabTo(selector string) {
	p.Helper()
	testkit.Eventually(p, "the Tab key reaches "+selector, func() bool {
		p.press("Tab")
		return p.eval("document.activeElement.matches("+strconv.Quote(selector)+")") == "true"
	})
}
