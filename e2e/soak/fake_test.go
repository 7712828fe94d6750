package soak

import (
	"testing"

	"podagent/agent/container"
	"podagent/agent/container/fake/networked"
)

func TestSoakOnTheFake(t *testing.T) {
	runtime := networked.New()
	runtime.AddImage("app:1")
	soak(t, newRoot(t), lifecycles(t, 6), engine{
		Runtime: runtime,
		image:   "app:1",
		crash:   func(id container.ID) { runtime.Exit(id, 137) },
		rest:    runtime.ForgetHistory,
	})
}
