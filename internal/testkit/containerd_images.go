package testkit

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"podagent/internal/runtimes/sandboximage"
)

func (c *Containerd) importImages() error {
	var sandbox bytes.Buffer
	if err := sandboximage.WriteTar(&sandbox, runtime.GOARCH); err != nil {
		return err
	}
	if err := c.importArchive(sandbox.Bytes()); err != nil {
		return err
	}
	_, tag, err := demoProgram()
	if err != nil {
		return err
	}
	// CRI takes images up in order, so this waits for both.
	_, err = c.ImportDemo(imageName+":"+tag, "serve")
	return err
}

// ImportDemo adds the test image under a name of the caller's, with a default
// command of one word, and returns its ID. If the name was in use, CRI may
// still show the old image for a moment.
func (c *Containerd) ImportDemo(name, command string) (id string, err error) {
	return c.Import(DemoImage{Name: name, Command: []string{command}})
}

// Import is ImportDemo for any variant.
func (c *Containerd) Import(image DemoImage) (id string, err error) {
	archive, id, err := image.Archive()
	if err != nil {
		return "", err
	}
	if err := c.importArchive(archive); err != nil {
		return "", err
	}
	// CRI learns of an image from an event, and then labels it.
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(pollInterval) {
		listed, err := c.Ctr("images", "list", "--quiet", `labels."io.cri-containerd.image"==managed`)
		if err != nil || slices.ContainsFunc(strings.Fields(listed), func(full string) bool { return strings.HasSuffix(full, image.Name) }) {
			return id, err
		}
	}
	return "", fmt.Errorf("CRI does not take up the image %s", image.Name)
}

func (c *Containerd) importArchive(archive []byte) error {
	command := c.ctrCommand("images", "import", "-")
	command.Stdin = bytes.NewReader(archive)
	_, err := output(command)
	return err
}
