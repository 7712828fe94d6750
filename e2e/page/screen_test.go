//go:build e2e

package page

import (
	"fmt"
	"os"
	"path/filepath"
)

// setWindow takes "minimized" or "normal".
func (p *tab) setWindow(state string) {
	p.Helper()
	var window struct{ WindowID int }
	p.must(chromium.call("", "Browser.getWindowForTarget", params{"targetId": p.target}, &window))
	p.must(chromium.call("", "Browser.setWindowBounds", params{"windowId": window.WindowID, "bounds": params{"windowState": state}}, nil))
	p.until(fmt.Sprintf("document.hidden === %t", state == "minimized"))
}

type screen struct {
	name          string
	width, height int
}

var desktop, phone, smallPhone = screen{"desktop", 1100, 760}, screen{"phone", 390, 760}, screen{"small", 320, 560}

func (p *tab) resize(to screen) {
	p.Helper()
	p.do("Emulation.setDeviceMetricsOverride", params{"width": to.width, "height": to.height, "deviceScaleFactor": 1, "mobile": false})
}

// checkLayout fails if anything sticks out sideways, or is cut off there, on any screen.
func (p *tab) checkLayout(name string) {
	p.Helper()
	for _, size := range []screen{smallPhone, phone, {"tablet", 768, 760}, desktop} {
		p.resize(size)
		p.want(`[...document.querySelectorAll('html, .card, #log-lines')].filter(e => e.scrollWidth > e.clientWidth)
			.map(e => innerWidth + ' px: ' + e.innerText.slice(0, 40)).join()`, "")
		if size == phone || size == desktop {
			p.shoot(name + "-" + size.name)
		}
	}
}

func (p *tab) setScheme(scheme string) {
	p.Helper()
	p.do("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": scheme}}})
}

func (p *tab) shoot(name string) {
	p.Helper()
	dir := os.Getenv("PODAGENT_TEST_SHOTS")
	if dir == "" {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		p.setScheme(scheme)
		var shot struct{ Data []byte }
		p.must(chromium.call(p.session, "Page.captureScreenshot", params{"captureBeyondViewport": true}, &shot))
		p.must(os.WriteFile(filepath.Join(dir, name+"-"+scheme+".png"), shot.Data, 0o644))
	}
}
