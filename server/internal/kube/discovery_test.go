package kube

import (
	"os"
	"strings"
	"testing"
)

func TestVersionIsThatOfTheTypes(t *testing.T) {
	module, err := os.ReadFile("../../../go.mod")
	if err != nil || !strings.Contains(string(module), "k8s.io/api v0."+kubernetesMinor+".") {
		t.Errorf("kubernetesMinor is not that of k8s.io/api in go.mod (%v)", err)
	}
}
