package critools

import (
	"bytes"
	"context"
	"fmt"
	"os"

	"github.com/golang/glog"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/internal/runtimes/openfiles"
	"podagent/internal/runtimes/runconfig"
)

// inherit sees to what a container gets by way of its sandbox.
func (r *Runtime) inherit(ctx context.Context, sandbox container.ID, security *container.Security) error {
	more, err := r.sandboxDetails(ctx, sandbox)
	if err != nil {
		return err
	}
	// containerd passes the sandbox's level on only to a container with no options.
	if options := &security.SELinux; *options != (corev1.SELinuxOptions{}) && options.Level == "" {
		options.Level = runconfig.SELinuxLevel(more.RuntimeSpec.Linux.MountLabel)
	}
	if err := raiseFileLimit(sandbox, more.PID); err != nil {
		r.warnOfFileLimit.Do(func() {
			glog.Warningf("Containers may open only 1,024 files (%v); set LimitNOFILE=1048576 in the runtime's unit", err)
		})
	}
	return nil
}

// raiseFileLimit changes the limit of the pod's shim, which starts its containers and
// commands. CRI has no field for it, and no moment between a process's creation and its
// start. A limit in containerd's base_runtime_spec is applied later, and so wins.
func raiseFileLimit(sandbox container.ID, pid int) error {
	inherited, known := openfiles.Inherited(sandbox, pid)
	raised := inherited.Raised()
	if !known || raised == inherited {
		return nil
	}
	shim, err := shimOf(sandbox, pid)
	if err != nil {
		return err
	}
	return unix.Prlimit(shim, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: raised.Soft, Max: raised.Hard}, nil)
}

// shimOf returns the parent of a sandbox's process, if that is containerd's shim for this very sandbox.
func shimOf(sandbox container.ID, pid int) (parent int, err error) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, row, _ := bytes.Cut(status, []byte("\nPPid:"))
	// With no parent there is no command line either.
	_, _ = fmt.Sscan(string(row), &parent)
	command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", parent))
	if !bytes.Contains(command, []byte("\x00-id\x00"+sandbox+"\x00")) {
		return 0, fmt.Errorf("sandbox %.12s has no shim of its own", sandbox)
	}
	return parent, nil
}
