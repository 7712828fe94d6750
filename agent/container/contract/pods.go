package contract

import (
	"context"
	"net/netip"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/internal/testkit"
)

func testVersion(s *suite) {
	version, err := s.Runtime.Version(s.ctx)
	s.must(err)
	if version.Name == "" || version.Version == "" || version.APIVersion == "" {
		s.Errorf("incomplete version %+v", version)
	}
}

func testSandboxLifecycle(s *suite) {
	web := s.runPod("web")
	status := s.sandboxStatus(web.sandbox)
	_, badIP := netip.ParseAddr(status.IP)
	if status.ID != web.sandbox || status.State != container.StateRunning || badIP != nil || status.PID == 0 ||
		status.Image == "" || status.CreatedAt.IsZero() || status.StartedAt.Before(status.CreatedAt) {
		s.Errorf("running sandbox: %+v", status)
	}
	want := sandboxConfig("web").Meta
	want.Image = status.Image
	s.equal("meta", status.Meta, want)

	s.must(s.Runtime.KillPod(s.ctx, web.sandbox))
	s.must(s.Runtime.KillPod(s.ctx, web.sandbox))
	if status = s.sandboxStatus(web.sandbox); status.State != container.StateExited || status.IP != "" || status.PID != 0 {
		s.Errorf("killed sandbox: %+v", status)
	}

	s.must(s.Runtime.RemovePod(s.ctx, web.sandbox))
	s.wantPods("")
	s.wantStranger(web.sandbox)
}

// A runtime need not say that a sandbox is joinable, but if it does, it must be so.
func testJoinableSandbox(s *suite) {
	// A runtime may first have to see one run.
	earlier := s.runPod("earlier")
	s.sandboxStatus(earlier.sandbox)
	s.must(s.Runtime.RemovePod(s.ctx, earlier.sandbox))

	config := sandboxConfig("web")
	app := s.config(pod{PodIdentity: config.Pod}, "sleep")
	var early container.SandboxStatus
	var id container.ID
	var err error
	config.Joinable = func(sandbox container.SandboxStatus) {
		early = sandbox
		id, err = s.Runtime.CreateContainer(s.ctx, sandbox.ID, app)
	}
	web := s.runSandbox(config)
	s.must(err)
	if early.ID == "" {
		id = s.create(web, app)
	} else {
		s.equal("the joinable sandbox", early, container.SandboxStatus{ID: web.sandbox, Nameserver: s.sandboxStatus(web.sandbox).Nameserver})
	}
	s.must(s.Runtime.StartContainer(s.ctx, id))
	s.wantPods("", web.listed(running(id)))
}

func testPodEndsWithItsContainers(s *suite) {
	first, second := s.runPod("web"), s.runPod("web")
	stubborn, spared := s.runReady(first, "ignore-term"), s.run(second, "sleep")

	s.must(s.Runtime.KillPod(s.ctx, first.sandbox))
	s.wantPods("", container.Pod{
		PodIdentity: first.PodIdentity,
		Sandboxes:   []container.Summary{exited(first.sandbox), running(second.sandbox)},
		Containers:  []container.Summary{exited(stubborn), running(spared)},
	})
	s.must(s.Runtime.RemovePod(s.ctx, first.sandbox))
	s.wantPods("", second.listed(running(spared)))
	s.must(s.Runtime.RemovePod(s.ctx, second.sandbox))
	s.wantPods("")
}

func testListing(s *suite) {
	web, db := s.runPod("web"), s.runPod("db")
	namedLikeSandbox := s.config(web, "sleep")
	namedLikeSandbox.Meta.Name = container.SandboxName
	live, dead := s.start(web, namedLikeSandbox), s.run(web, "exit", "0")
	waiting := container.Summary{ID: s.create(db, s.config(db, "sleep")), State: container.StateCreated}
	s.awaitExit(dead)

	s.wantPods("", web.listed(running(live), exited(dead)), db.listed(waiting))
	s.wantPods(db.UID, db.listed(waiting))
	s.wantPods("uid-unknown")

	neighbour, _ := s.neighbour(live)
	s.equal("the running container's pod", neighbour.Pod, &web.PodIdentity)
	if _, ok := s.neighbour(dead); ok {
		s.Error("an exited container is listed as running")
	}
}

func testPortClash(s *suite) {
	tcp := container.PortMapping{HostIP: "127.0.0.1", HostPort: int32(testkit.FreePort(s)), ContainerPort: 80, Protocol: corev1.ProtocolTCP}
	holder := s.asOther().runPod("holder", tcp)

	if _, err := s.Runtime.RunPod(s.ctx, sandboxConfig("web", tcp)); err == nil {
		s.Fatal("two sandboxes got one port")
	}
	s.wantPods("")
	neighbour, _ := s.neighbour(holder.sandbox)
	s.equal("the holder's ports", neighbour.Ports, []container.PortMapping{tcp})
	if neighbour.Name == "" || neighbour.Pod != nil {
		s.Errorf("another agent's sandbox: %+v", neighbour)
	}

	udp := tcp
	udp.Protocol = corev1.ProtocolUDP
	s.runPod("dns", udp)
	s.must(s.Other.KillPod(s.ctx, holder.sandbox))
	s.runPod("web", tcp)
}

func testCancelled(s *suite) {
	ctx, cancel := context.WithCancel(s.ctx)
	cancel()
	s.wantError("RunPod", errorOf(s.Runtime.RunPod(ctx, sandboxConfig("web"))), context.Canceled)
	s.wantError("ListPods", errorOf(s.Runtime.ListPods(ctx, "")), context.Canceled)
	s.wantPods("")
}
