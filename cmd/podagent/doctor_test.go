package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podagent/cmd/podagent/internal/doctor"
	"podagent/manifests"
)

func TestDoctorKnowsTheDockerSnap(t *testing.T) {
	for _, c := range []struct{ info, rootDir, want string }{
		{`"DockerRootDir": "/var/lib/docker", "OperatingSystem": "Ubuntu 24.04"`, "/var/lib/podagent-absent", ""},
		{`"DockerRootDir": "/var/snap/docker/common/var-lib-docker"`, "/var/lib/podagent-absent", "FAIL"},
		{`"DockerRootDir": "/mnt/docker", "OperatingSystem": "Ubuntu Core 24"`, "/homeless", "FAIL"},
		{`"DockerRootDir": "/var/snap/docker/common/var-lib-docker"`, "/var/snap/docker/common/podagent", "warn"},
	} {
		engine := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Api-Version", "1.47")
			fmt.Fprintf(w, `{"Version": "28.4.0", "ApiVersion": "1.47", %s}`, c.info)
		}))
		s, err := parseSettings([]string{"-root_dir", c.rootDir, "-docker_endpoint", "tcp://" + engine.Listener.Addr().String()}, "")
		if err != nil {
			t.Fatal(err)
		}
		var out strings.Builder
		answers := s.examineEngine(&doctor.Report{Out: &out})
		engine.Close()
		_, second, _ := strings.Cut(out.String(), "\n")
		if verdict, _, _ := strings.Cut(second, " "); !answers || verdict != c.want || c.want != "" && !strings.Contains(second, "Docker is the snap") {
			t.Errorf("%s with %s: want %q, got:\n%s", c.info, c.rootDir, c.want, &out)
		}
	}
}

func TestDoctorSendsNoTrafficForARemoteEngine(t *testing.T) {
	engine := httptest.NewServer(http.NotFoundHandler())
	defer engine.Close()
	s, err := parseSettings([]string{"-docker_endpoint", "tcp://" + engine.Listener.Addr().String()}, "")
	if err != nil {
		t.Fatal(err)
	}
	for want, declared := range map[string][]manifests.Object{"warn": nil, "FAIL": {{Service: &corev1.Service{}}}} {
		var out strings.Builder
		s.examineNetwork(&doctor.Report{Out: &out}, true, declared)
		if got := out.String(); !strings.HasPrefix(got, want+"  services       the agent cannot run the pod network") || strings.Count(got, "\n") != 1 {
			t.Errorf("want one line with %s, got:\n%s", want, got)
		}
	}
}
