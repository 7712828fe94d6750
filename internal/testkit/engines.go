package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
)

// enginesVariable names a folder of programs, such as dockerd, containerd and runc,
// that private runtimes run in place of the machine's. CNI plugins are in its folder cni.
const enginesVariable = "PODAGENT_TEST_ENGINES"

func enginesDir() string { return os.Getenv(enginesVariable) }

// useEngines puts the folder, if one is named, first on the PATH. It must hold
// the daemon, or the machine's would be tested in its name.
func useEngines(daemon string) error {
	dir := enginesDir()
	if dir == "" {
		return nil
	}
	if !filepath.IsAbs(dir) {
		return fmt.Errorf("%s is %q; set it to an absolute path", enginesVariable, dir)
	}
	if _, err := exec.LookPath(filepath.Join(dir, daemon)); err != nil {
		return fmt.Errorf("%s names a folder without %s: %w", enginesVariable, daemon, err)
	}
	return os.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
}

var releaseNumber = regexp.MustCompile(`\d+\.\d+\.\d+`)

// programRelease returns the release of the program that is first on the PATH.
func programRelease(program string) (string, error) {
	printed, err := output(exec.Command(program, "--version"))
	if err == nil && !releaseNumber.MatchString(printed) {
		err = fmt.Errorf("%s --version names no release: %q", program, printed)
	}
	return releaseNumber.FindString(printed), err
}

// checkRelease fails unless a running daemon reports the release of the program on the PATH.
func checkRelease(program, reported string) error {
	want, err := programRelease(program)
	if err == nil && releaseNumber.FindString(reported) != want {
		err = fmt.Errorf("the %s that runs is %q, and not the %s that %s asks for", program, reported, want, enginesVariable)
	}
	return err
}

var announced sync.Map

// announce prints what is tested, once however many daemons run it.
func announce(parts ...string) {
	line := strings.Join(parts, ", ")
	if _, again := announced.LoadOrStore(line, true); !again {
		fmt.Println("testing on", line)
	}
}

// checkEngines makes sure that the daemon is the folder's, if one is named.
func (c *Containerd) checkEngines() error {
	if enginesDir() == "" {
		return nil
	}
	versions, err := c.Ctr("version")
	if err != nil {
		return err
	}
	_, server, _ := strings.Cut(versions, "Server:")
	if err := checkRelease("containerd", server); err != nil {
		return err
	}
	runc, err := programRelease("runc")
	if err != nil {
		return err
	}
	plugins, err := cniPlugins()
	if err == nil {
		announce("containerd "+releaseNumber.FindString(server)+" through CRI", "runc "+runc, "the CNI plugins in "+plugins)
	}
	return err
}

// checkEngines makes sure that the daemon and what it runs are the folder's, if one is named, and that containerd keeps its images.
func (d *Dockerd) checkEngines() error {
	if enginesDir() == "" {
		return nil
	}
	var parts []string
	for _, part := range []struct{ component, program string }{{"Engine", "dockerd"}, {"containerd", "containerd"}, {"runc", "runc"}} {
		reported, err := d.Docker("version", fmt.Sprintf("--format={{range .Server.Components}}{{if eq .Name %q}}{{.Version}}{{end}}{{end}}", part.component))
		if err != nil {
			return err
		}
		if err := checkRelease(part.program, reported); err != nil {
			return err
		}
		parts = append(parts, part.program+" "+reported)
	}
	store, err := d.Docker("info", "--format={{.Driver}} {{.DriverStatus}}")
	if err != nil {
		return err
	}
	if !strings.Contains(store, "io.containerd.snapshotter") {
		return fmt.Errorf("dockerd does not use the containerd image store, but %s", store)
	}
	announce(append(parts, "the containerd image store")...)
	return nil
}
