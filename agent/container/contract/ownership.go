package contract

import (
	"strings"

	"podagent/agent/container"
)

// wantNoContainer tries every call that takes a container's ID. Those that
// would end it must succeed and do nothing, which the caller checks.
func (s *suite) wantNoContainer(id container.ID) {
	s.Helper()
	s.wantError("ContainerStatus", errorOf(s.Runtime.ContainerStatus(s.ctx, id)), container.ErrNotFound)
	s.wantError("StartContainer", s.Runtime.StartContainer(s.ctx, id), container.ErrNotFound)
	s.wantError("Logs", errorOf(s.Runtime.Logs(s.ctx, id, container.LogOptions{})), container.ErrNotFound)
	s.wantError("Exec", errorOf(s.Runtime.Exec(s.ctx, id, []string{"/demo", "env"}, 100)), container.ErrNotFound)
	s.wantError("ExecStream", errorOf(s.ask(s.execCall(id, "env"), "")), container.ErrNotFound)
	s.wantError("Attach", errorOf(s.ask(s.attachCall(id), "")), container.ErrNotFound)
	s.must(s.Runtime.KillContainer(s.ctx, id, 0))
	s.must(s.Runtime.RemoveContainer(s.ctx, id))
}

// wantNoSandbox is wantNoContainer for the calls that take a sandbox's ID.
func (s *suite) wantNoSandbox(id container.ID) {
	s.Helper()
	config := s.config(pod{PodIdentity: sandboxConfig("web").Pod}, "sleep")
	s.wantError("SandboxStatus", errorOf(s.Runtime.SandboxStatus(s.ctx, id)), container.ErrNotFound)
	s.wantError("CreateContainer", errorOf(s.Runtime.CreateContainer(s.ctx, id, config)), container.ErrNotFound)
	s.wantError("PortForward", errorOf(s.ask(s.portCall(id, echoPort), "")), container.ErrNotFound)
	s.must(s.Runtime.KillPod(s.ctx, id))
	s.must(s.Runtime.RemovePod(s.ctx, id))
}

func (s *suite) wantStranger(id container.ID) {
	s.Helper()
	s.wantNoContainer(id)
	s.wantNoSandbox(id)
	s.wantError("Usage", errorOf(s.Runtime.Usage(s.ctx, id)), container.ErrNotFound)
}

func testMissing(s *suite) {
	web := s.runPod("web")
	id := s.run(web, "sleep")
	for _, missing := range []container.ID{"", container.ID(strings.Repeat("0", 64)), id[:12], web.sandbox[:12], "x/../" + id} {
		s.wantStranger(missing)
	}
	config := s.config(web, "sleep")
	config.ImageID = "sha256:" + strings.Repeat("0", 64)
	s.wantError("a missing image", errorOf(s.Runtime.CreateContainer(s.ctx, web.sandbox, config)), container.ErrNotFound)
	s.wantPods("", web.listed(running(id)))
}

func testRoles(s *suite) {
	web := s.runPod("web")
	id := s.run(web, "sleep")
	s.wantNoContainer(web.sandbox)
	s.wantNoSandbox(id)
	s.wantPods("", web.listed(running(id)))
}

func testOtherOwner(s *suite) {
	other := s.asOther()
	theirs := other.runPod("web")
	id := other.run(theirs, "sleep")

	s.wantPods("")
	s.wantPods(theirs.UID)
	s.wantStranger(id)
	s.wantStranger(theirs.sandbox)
	other.wantPods("", theirs.listed(running(id)))
}

func testImpostor(s *suite) {
	web := s.runPod("web")
	config := s.config(web, "sleep")
	config.Meta.Restart, config.Meta.Crashes = "marked", 5
	original := s.start(web, config)
	marked, impostor := s.Impersonate(s.T, original)

	s.wantPods("", web.listed(running(original)))
	s.wantStranger(impostor)

	// Nor do the marks show through in a container that the agent makes from it.
	image, err := s.Runtime.ImageStatus(s.ctx, marked)
	s.must(err)
	config = s.config(web, "sleep")
	config.ImageID = image.ID
	s.equal("meta", s.status(s.create(web, config)).Meta, config.Meta)

	s.must(s.Runtime.RemovePod(s.ctx, web.sandbox))
	if neighbour, ok := s.neighbour(impostor); !ok || neighbour.Pod != nil {
		s.Errorf("the stranger's container: running %v, %+v", ok, neighbour)
	}
}
