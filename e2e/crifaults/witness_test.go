//go:build e2e

package crifaults

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/internal/testkit"
	"podagent/internal/testkit/nettrace"
)

// witness asks containerd about the pods of one namespace, past the proxy and critools.
type witness struct {
	runtimeapi.RuntimeServiceClient
	conn      *grpc.ClientConn
	namespace string
}

func newWitness(t *testing.T, namespace string) witness {
	conn, err := grpc.NewClient("unix://"+testkit.ContainerdSocket(t), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return witness{runtimeapi.NewRuntimeServiceClient(conn), conn, namespace}
}

type item struct {
	id      string
	running bool
}

type holdings struct{ sandboxes, containers []item }

func (h holdings) String() string {
	return fmt.Sprintf("sandboxes %+v and containers %+v", h.sandboxes, h.containers)
}

func (w witness) holdings(pod string) (holdings, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	labels := map[string]string{"io.kubernetes.pod.namespace": w.namespace, "io.kubernetes.pod.name": pod}
	sandboxes, sandboxErr := w.ListPodSandbox(ctx, &runtimeapi.ListPodSandboxRequest{Filter: &runtimeapi.PodSandboxFilter{LabelSelector: labels}})
	containers, containerErr := w.ListContainers(ctx, &runtimeapi.ListContainersRequest{Filter: &runtimeapi.ContainerFilter{LabelSelector: labels}})
	var held holdings
	for _, found := range sandboxes.GetItems() {
		held.sandboxes = append(held.sandboxes, item{found.GetId(), found.GetState() == runtimeapi.PodSandboxState_SANDBOX_READY})
	}
	for _, found := range containers.GetContainers() {
		held.containers = append(held.containers, item{found.GetId(), found.GetState() == runtimeapi.ContainerState_CONTAINER_RUNNING})
	}
	return held, errors.Join(sandboxErr, containerErr)
}

// soleContainer fails unless the pod is one sandbox and one container, both running.
func (w witness) soleContainer(pod string) (id string, err error) {
	held, err := w.holdings(pod)
	if err != nil {
		return "", err
	}
	for _, items := range [][]item{held.sandboxes, held.containers} {
		if len(items) != 1 || !items[0].running {
			return "", fmt.Errorf("the %s has %v", pod, held)
		}
	}
	return held.containers[0].id, nil
}

func (w witness) noDuplicate(pod string) error {
	held, err := w.holdings(pod)
	for _, items := range [][]item{held.sandboxes, held.containers} {
		if live := slices.DeleteFunc(slices.Clone(items), func(i item) bool { return !i.running }); len(live) > 1 {
			return fmt.Errorf("the %s runs twice: %v", pod, held)
		}
	}
	return err
}

// requireBareContainerd looks below CRI, for what no listing of it would show.
func requireBareContainerd(t *testing.T) {
	for _, kind := range []string{"containers", "tasks"} {
		if left := testkit.Ctr(t, kind, "list", "--quiet"); left != "" {
			t.Errorf("%s are left: %v", kind, strings.Fields(left))
		}
	}
	if traces := (nettrace.Machine{TB: t, PID: os.Getpid()}).Traces(); !traces.Empty() {
		t.Errorf("the agents have left %+v", traces)
	}
	// The network plugin keeps a file for each address, beside its own notes.
	notes, _ := filepath.Glob(filepath.Join(filepath.Dir(testkit.ContainerdSocket(t)), "addresses", "pods", "*"))
	if len(notes) == 0 {
		t.Error("cannot find the addresses that the network plugin has given out")
	}
	for _, note := range notes {
		if name := filepath.Base(note); strings.HasPrefix(name, "10.") {
			t.Errorf("the address %s is still taken", name)
		}
	}
}
