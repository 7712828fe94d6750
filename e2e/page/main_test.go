//go:build e2e

package page

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"podagent/internal/testkit"
	"podagent/internal/testkit/node"
)

var chromium *browser

func TestMain(m *testing.M) {
	os.Exit(node.WithBinary(func() int {
		return testkit.WithDocker(func() int {
			profile, err := os.MkdirTemp("", "chromium")
			if err == nil {
				chromium, err = launch(profile)
			}
			if err != nil {
				fmt.Println(err)
				return 1
			}
			defer chromium.close()
			return m.Run()
		})
	}))
}

// markup makes elements if it is ever parsed. It has no slash, so that it fits in a file's name.
const markup = `<img src=x class=parsed><b class=parsed>&amp;`

// manifest fills in IMAGE and MARKUP.
func manifest(t *testing.T, text string) string {
	return strings.NewReplacer("IMAGE", testkit.Image(t), "MARKUP", markup).Replace(text)
}

// pod declares one whose container, app, runs the demo program with these arguments.
func pod(t *testing.T, name, arguments string) string {
	return manifest(t, fmt.Sprintf(`
---
apiVersion: v1
kind: Pod
metadata: {name: %s, labels: {tier: front}}
spec:
  containers: [{name: app, image: IMAGE, args: [%s]}]
`, name, arguments))
}
