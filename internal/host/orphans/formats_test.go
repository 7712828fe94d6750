package orphans

import "testing"

func TestEngineOfFormat1Opens(t *testing.T) {
	want := Engine{CRI: true, Endpoint: "unix:///run/containerd/containerd.sock"}
	if got, err := LastEngine("testdata/format1"); got != want || err != nil {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}
