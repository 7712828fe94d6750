//go:build e2e

package e2e

import (
	"crypto/rand"
	"path/filepath"
	"strings"
	"testing"

	"podagent/internal/testkit"
)

func TestAnImagesVolumeBelowAClaimIsInTheClaim(t *testing.T) {
	n := startNode(t)
	image := "with-volume:" + strings.ToLower(rand.Text())
	n.engine.loadImage(testkit.DemoImage{Name: image, Command: []string{"sleep"}, Volume: "/data/db", User: 70})
	n.Apply(n.pod("db", spec("volumes: [{name: data, persistentVolumeClaim: {claimName: db}}]",
		containers(strings.Replace(demo("c", "chmod /data/db 700 -- append /data/db/table row -- sleep", mounts("data")), "IMAGE", image, 1)))))
	n.awaitFile("db/c", "/data/db/table", "row")
	n.crash("db", "c")
	n.awaitFile("db/c", "/data/db/table", "row\nrow")
	claim := hostDir{n, filepath.Join(n.Root, "claims/default/db")}
	expect(n, "in the claim", claim.read("db/table")+claim.read("db/seed"), "row\nrow\nfrom the image\n")
}
