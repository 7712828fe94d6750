package contender

import (
	"encoding/json"
	"testing"
)

var copied = &floorPod{Pod: Pod{Name: "mine", Args: []string{"touch"}}, sandboxID: "mine", attempts: 1}

func TestDockerFloorCopiesTheAgentsContainer(t *testing.T) {
	var d dockerCalls
	model := `{"Config": {"Hostname": "model", "Image": "i", "Cmd": ["sleep"], "Labels": {"podagent.owner": "agent"}},
		"HostConfig": {"NetworkMode": "container:theirs", "IpcMode": "container:theirs", "LogConfig": {"Type": "local"}}}`
	if err := json.Unmarshal([]byte(model), &d.container); err != nil {
		t.Fatal(err)
	}
	got, err := json.Marshal(d.containerRequest(copied))
	want := `{"Cmd":["touch"],"HostConfig":{"IpcMode":"container:mine","LogConfig":{"Type":"local"},"NetworkMode":"container:mine"},` +
		`"Hostname":"","Image":"i","Labels":{"podagent.owner":"floor"}}`
	if err != nil || string(got) != want {
		t.Errorf("request = %s (%v), want %s", got, err, want)
	}
}

func TestDockerFloorIsOnTheDefaultBridge(t *testing.T) {
	var d dockerCalls
	model := `{"Config": {"Image": "i", "NetworkDisabled": true}, "HostConfig": {"NetworkMode": "none", "IpcMode": "shareable"}}`
	if err := json.Unmarshal([]byte(model), &d.sandbox); err != nil {
		t.Fatal(err)
	}
	got, err := json.Marshal(d.sandboxRequest())
	want := `{"HostConfig":{"IpcMode":"shareable","NetworkMode":"bridge"},"Image":"i","Labels":{"podagent.owner":"floor"},"NetworkDisabled":false}`
	if err != nil || string(got) != want {
		t.Errorf("request = %s (%v), want %s", got, err, want)
	}
}

func TestCRIFloorCopiesTheAgentsContainer(t *testing.T) {
	c := criCalls{container: `{"pid": 7, "config": {"metadata": {"name": "app"}, "args": ["sleep"], "envs": [{"key": "A", "value": "b c"}],
		"labels": {"podagent.owner": "agent"}, "log_path": "theirs", "linux": {"security_context": {"masked_paths": ["/proc/kcore"]}}}}`}
	got, err := c.containerConfig(copied)
	if err != nil {
		t.Fatal(err)
	}
	if len(got.GetEnvs()) != 1 || string(got.GetEnvs()[0].GetValue()) != "b c" || len(got.GetLinux().GetSecurityContext().GetMaskedPaths()) != 1 {
		t.Errorf("the agent's settings are lost in %v", got)
	}
	if got.GetArgs()[0] != "touch" || got.GetMetadata().GetAttempt() != 1 || got.GetLogPath() != "mine.1.log" || got.GetLabels()["podagent.owner"] != "floor" {
		t.Errorf("the model's identity is kept in %v", got)
	}
}
