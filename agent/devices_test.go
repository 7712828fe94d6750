package agent_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestADeviceThatIsPluggedInAgain(t *testing.T) {
	scenario(t, func(w *world) {
		link := filepath.Join(w.TempDir(), "stick")
		radio := func(name, policy string) string {
			return pod(name, fmt.Sprintf("restartPolicy: %s, volumes: [{name: stick, hostPath: {path: %q, type: CharDevice}}], containers: ["+
				"{name: c, image: app:1, volumeMounts: [{name: stick, mountPath: /dev/ttyACM0}]}, {name: other, image: app:1}]", policy, link))
		}
		w.must(os.Symlink("/dev/null", link))
		w.post(radio("radio", "Always") + radio("once", "Never"))
		w.restart()
		w.pass(time.Minute)
		w.expect("once/c once/other radio/c radio/other", "")

		w.must(os.Remove(link))
		w.pass(3 * time.Second)
		w.expect("", "")
		w.expectStatus("radio", corev1.PodRunning, "DeviceMissing", link)
		w.expectEvent("DeviceMissing", link)

		w.must(os.Symlink("/dev/zero", link))
		w.pass(3 * time.Second)
		w.expect("radio/c", "radio/c")
		w.expectStatus("radio", corev1.PodRunning, "", "")
		w.expectStatus("once", corev1.PodRunning, "DeviceReplugged", "restart the pod")
		if last := w.pod("radio").Status.ContainerStatuses[0].LastTerminationState.Terminated; !strings.Contains(last.Message, "plugged in again") {
			w.Errorf("it ended with %+v", last)
		}
		if got := w.runtime.Config(w.running("radio", "c").ID).Devices[0].HostPath; got != "/dev/zero" {
			w.Errorf("it has %s", got)
		}

		w.pass(time.Minute)
		w.restart(func() {
			w.must(os.Remove(link))
			w.must(os.Symlink("/dev/full", link))
		})
		w.expect("radio/c", "radio/c")
	})
}

func TestAPodWithNoDeviceIsNotPolled(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(pod("p", "volumes: [{name: v, hostPath: {path: /dev/shm}}], containers: [{name: c, image: app:1, volumeMounts: [{name: v, mountPath: /v}]}]"))
		w.pass(time.Minute)
		before, _ := w.FindPod("default", "p")
		w.pass(time.Minute)
		// Every pass of its worker makes a new report.
		if after, _ := w.FindPod("default", "p"); after.Object != before.Object {
			w.Error("its worker has looked again")
		}
	})
}
