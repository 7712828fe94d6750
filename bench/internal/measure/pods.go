package measure

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"podagent/bench/internal/contender"
	"podagent/bench/internal/marks"
)

// pod is one version of a pod. Its first instruction makes the file up.
type pod struct {
	contender.Pod
	up string
}

func (s *session) version(name string, then ...string) pod { return s.versionAfter(name, nil, then...) }

// versionAfter has a command, if one is given, succeed before it makes its file.
func (s *session) versionAfter(name string, command []string, then ...string) pod {
	s.named++
	up := fmt.Sprint("up-", s.named)
	if command != nil {
		command = append(command, "--")
	}
	return pod{contender.Pod{Name: name, Args: slices.Concat(command, []string{"touch", inContainer(up), "--"}, then)}, up}
}

func inContainer(mark string) string { return contender.MarksMount + "/" + mark }

func (s *session) nextName() string { return fmt.Sprint("pod-", s.named+1) }

func (s *session) sleepers(count int) (pods []pod) {
	for range count {
		pods = append(pods, s.version(s.nextName(), "sleep"))
	}
	return pods
}

// crasher exits when its trigger appears, and its last instruction removes that.
func (s *session) crasher() (p pod, trigger string) {
	name := s.nextName()
	trigger = name + ".crash"
	return s.version(name, "await", inContainer(trigger), "--", "rm", inContainer(trigger), "--", "exit", "1"), trigger
}

// untilUp runs from the moment that declare returns to the last of the pods' first instructions.
func (t *turn) untilUp(ctx context.Context, pods []pod, declare func() (time.Time, error)) (time.Duration, error) {
	var expected []marks.Mark
	for _, p := range pods {
		expected = append(expected, t.marks.Creation(p.up))
	}
	began, err := declare()
	if err != nil {
		return 0, err
	}
	last, err := marks.Last(ctx, expected...)
	return last.Sub(began), err
}

func (t *turn) timeStart(ctx context.Context, pods ...pod) (time.Duration, error) {
	var declared []contender.Pod
	for _, p := range pods {
		declared = append(declared, p.Pod)
	}
	return t.untilUp(ctx, pods, func() (time.Time, error) { return t.Start(ctx, declared...) })
}

func (t *turn) timeEdit(ctx context.Context, name string) (time.Duration, error) {
	next := t.version(name, "sleep")
	return t.untilUp(ctx, []pod{next}, func() (time.Time, error) { return t.Edit(ctx, next.Pod) })
}

func (t *turn) timePost(ctx context.Context, agent *contender.Agent) (time.Duration, error) {
	pods := t.sleepers(1)
	length, err := t.untilUp(ctx, pods, func() (time.Time, error) {
		began := time.Now()
		return began, agent.Post(ctx, pods[0].Pod)
	})
	if err != nil {
		return 0, err
	}
	return length, agent.Delete(ctx, pods[0].Pod)
}

// timeCrash runs from one container's last instruction to the next one's first.
func (t *turn) timeCrash(ctx context.Context, p pod, trigger string) (length time.Duration, err error) {
	heal := func() error { return nil }
	if healer, ok := t.Driver.(contender.Healer); ok {
		if heal, err = healer.Supervise(ctx); err != nil {
			return 0, err
		}
	}
	if err := os.Remove(filepath.Join(t.marks.Dir, p.up)); err != nil {
		return 0, err
	}
	crashed := t.marks.Removal(trigger)
	return t.untilUp(ctx, []pod{p}, func() (never time.Time, err error) {
		if err := os.WriteFile(filepath.Join(t.marks.Dir, trigger), nil, 0o644); err != nil {
			return never, err
		}
		if err := heal(); err != nil {
			return never, err
		}
		return marks.Last(ctx, crashed)
	})
}
