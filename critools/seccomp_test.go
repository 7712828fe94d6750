package critools

import (
	"os"
	"path/filepath"
	"testing"
)

func TestSeccompRulesThatContainerdMisreadsAreRefused(t *testing.T) {
	_, r := startFake(t, Options{})
	sandbox, config := must(r.RunPod(t.Context(), webConfig()))(t), appConfig()
	config.Security.SeccompProfile = filepath.Join(t.TempDir(), "profile.json")
	create := func(rule string) error {
		profile := `{"defaultAction":"SCMP_ACT_ERRNO","syscalls":[{"action":"SCMP_ACT_ALLOW",` + rule + `}]}`
		check(t, os.WriteFile(config.Security.SeccompProfile, []byte(profile), 0o600))
		return failure(r.CreateContainer(t.Context(), sandbox, config))
	}
	for rule, want := range map[string]string{
		`"name":"mount"`: `write "names": ["mount"]`,
		`"names":["mount"],"includes":{"caps":["CAP_SYS_ADMIN"]}`: "remove the condition",
		`"names":["mount"],"includes":{"minKernel":"4.8"}`:        "remove the condition",
		`"names":["mount"],"excludes":{"arches":["s390"]}`:        "remove the condition",
	} {
		wantError(t, create(rule), nil, want)
	}
	check(t, create(`"names":["mount"],"includes":{},"excludes":{}`))
}
