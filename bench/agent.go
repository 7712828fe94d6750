package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	containerName = "app"
	// waitForPods makes a write answer only when its pods are ready, or gone.
	waitForPods = "/manifests?wait=4m"
)

// agent is a running podagent, driven through its API alone.
type agent struct {
	endpoint
	root, image, marksDir string
	process               *os.Process
	exited                chan struct{}
}

func startAgent(ctx context.Context, binary, root, image, marksDir string) (*agent, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	port := listener.Addr().(*net.TCPAddr).Port
	listener.Close()
	log, err := os.Create(root + ".log")
	if err != nil {
		return nil, err
	}
	defer log.Close()

	command := exec.Command(binary, fmt.Sprint("-port=", port), "-root_dir="+root)
	command.Stdout, command.Stderr = log, log
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := command.Start(); err != nil {
		return nil, fmt.Errorf("cannot start the agent (run make build): %w", err)
	}
	a := &agent{
		endpoint: endpoint{fmt.Sprint("http://127.0.0.1:", port), &http.Client{Timeout: patience, Transport: &http.Transport{}}},
		root:     root, image: image, marksDir: marksDir,
		process: command.Process, exited: make(chan struct{}),
	}
	go func() {
		_ = command.Wait()
		close(a.exited)
	}()
	if err := a.awaitHealth(ctx); err != nil {
		a.stop()
		return nil, a.explain(ctx, err)
	}
	return a, nil
}

func (a *agent) awaitHealth(ctx context.Context) error {
	for deadline := time.After(time.Minute); ; {
		err := a.call(ctx, http.MethodGet, "/healthz", nil, nil)
		if err == nil {
			return nil
		}
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-a.exited:
		case <-deadline:
		case <-ctx.Done():
		}
		return fmt.Errorf("the agent did not come up: %w", err)
	}
}

// stop kills, since the agent's state is about to be thrown away.
func (a *agent) stop() {
	_ = a.process.Kill()
	<-a.exited
}

// explain adds the end of the agent's log to a failure.
func (a *agent) explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	log, _ := os.ReadFile(a.root + ".log")
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return fmt.Errorf("%w\nthe agent's log ends:\n%s", err, strings.Join(lines[max(0, len(lines)-15):], "\n"))
}

func (a *agent) pod(name string, args []string) corev1.Pod {
	return corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{{
				Name: containerName, Image: a.image, Args: args,
				VolumeMounts: []corev1.VolumeMount{{Name: "marks", MountPath: marksMount}},
			}},
			Volumes: []corev1.Volume{{
				Name:         "marks",
				VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: a.marksDir}},
			}},
		},
	}
}

func (a *agent) start(ctx context.Context, name string, args []string) error {
	return a.call(ctx, http.MethodPost, waitForPods, a.pod(name, args), nil)
}

// supervise has nothing to set up: the agent restarts a container by itself.
func (a *agent) supervise(context.Context) (restart func() error, err error) {
	return func() error { return nil }, nil
}

func (a *agent) remove(ctx context.Context, name string) error {
	return a.call(ctx, http.MethodDelete, waitForPods, a.pod(name, nil), nil)
}
