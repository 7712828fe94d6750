package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"podagent/agent"
	"podagent/agent/container"
	"podagent/dockertools"
	"podagent/internal/host/cmdline"
	"podagent/internal/host/orphans"
	"podagent/internal/host/rootdir"
	"podagent/internal/host/statefile"
	"podagent/internal/runtimes/capabilities"
)

// lastEnginePatience bounds the question to an engine that the agent has left, which may be gone for good.
const lastEnginePatience = 5 * time.Second

// orphanedPods is what there is of the root directory's pods that the agent would not see.
type orphanedPods struct {
	root string
	// engine is the one in the settings, and last the one that the directory names, if any.
	engine, last orphans.Engine
	groups       []orphanGroup
	unlisted     []orphans.Process
	displaced    []container.Pod
}

type orphanGroup struct {
	orphans.Group
	engine orphans.Engine
}

func (s *settings) engine() orphans.Engine {
	endpoint := cmp.Or(s.cri.Endpoint, s.docker.Endpoint, os.Getenv("DOCKER_HOST"), orphans.UsualDocker)
	if strings.HasPrefix(endpoint, "/") {
		endpoint = "unix://" + endpoint
	}
	return orphans.Engine{CRI: s.cri.Endpoint != "", Endpoint: endpoint}
}

// openAs opens any engine for any owner, to look at it or to stop pods.
func (s *settings) openAs(engine orphans.Engine, owner string) (containerRuntime, error) {
	var other settings
	if other.agent.RootDir = owner; engine.CRI {
		other.cri.Endpoint, other.cri.Timeout = engine.Endpoint, s.cri.Timeout
	} else {
		other.docker.Endpoint = engine.Endpoint
	}
	return other.openRuntime()
}

func (s *settings) findOrphans(ctx context.Context, runtime capabilities.OwnerLister) (found orphanedPods, err error) {
	found = orphanedPods{root: s.agent.RootDir, engine: s.engine()}
	// Without this file there is still the kernel to ask.
	if found.last, err = orphans.LastEngine(found.root); errors.Is(err, statefile.ErrNewer) {
		return found, err
	}
	root, err := orphans.Open(found.root)
	if err != nil {
		return found, err
	}
	listing, err := runtime.ListOwnedPods(ctx, "")
	if err != nil {
		return found, err
	}
	survey := root.Survey(listing)
	found.unlisted, found.displaced = survey.Unlisted, survey.Displaced
	found.add(found.engine, survey.Former...)
	if found.last.Endpoint == "" || found.last.Same(found.engine) {
		return found, nil
	}
	if left := s.listLastEngine(ctx, found.last); len(left) > 0 && !orphans.Overlap(listing, left) {
		survey = root.Survey(left)
		found.add(found.last, append(survey.Former, survey.Own)...)
		found.unlisted = root.Survey(slices.Concat(listing, left)).Unlisted
	}
	return found, nil
}

func (s *settings) listLastEngine(ctx context.Context, last orphans.Engine) []capabilities.OwnedPod {
	runtime, err := s.openAs(last, os.DevNull)
	if err != nil {
		return nil
	}
	defer func() { _ = runtime.Close() }()
	ctx, cancel := context.WithTimeout(ctx, lastEnginePatience)
	defer cancel()
	listing, err := runtime.ListOwnedPods(ctx, "")
	if err != nil {
		return nil
	}
	return listing
}

func (f *orphanedPods) add(engine orphans.Engine, groups ...orphans.Group) {
	for _, group := range groups {
		if len(group.Pods) > 0 {
			f.groups = append(f.groups, orphanGroup{group, engine})
		}
	}
}

// refusal is a reason not to start.
type refusal struct{ problem, fix string }

func (r refusal) Error() string { return r.problem + "; " + r.fix }

func (f orphanedPods) refusals() (all []refusal) {
	const twice = "so this agent would start them a second time on the same data"
	for _, group := range f.groups {
		if running := group.Running(); len(running) > 0 {
			where := "in the engine at " + group.engine.Endpoint
			if group.Owner != f.root {
				where = "under its former path " + group.Owner + ", " + where
			}
			all = append(all, refusal{fmt.Sprintf("pods of %s still run %s (%s), %s", f.root, where, podNames(running), twice), f.mend(group.engine)})
		}
	}
	if len(f.unlisted) == 0 {
		return all
	}
	process := f.unlisted[0]
	problem := fmt.Sprintf("pods of %s still run in containers that the engine at %s does not show as this agent's (such as process %d, of the pod with UID %s), %s",
		f.root, f.engine.Endpoint, process.PID, process.Pod, twice)
	// An engine that does not answer now is not in groups.
	engine, known := process.Engine()
	if f.last.Endpoint != "" && !f.last.Same(f.engine) && (!known || !engine.CRI && !f.last.CRI) {
		engine, known = f.last, true
	}
	if !known || engine.Same(f.engine) {
		return append(all, refusal{problem, fmt.Sprintf("if another engine has them, stop them with `podagent reset -root_dir %s` and its socket in -docker_endpoint or "+
			"-container_runtime_endpoint; if they were renamed, or their engine has lost them, stop them by hand", cmdline.ShellWord(f.root))})
	}
	return append(all, refusal{problem, "while their engine runs, " + f.mend(engine)})
}

func (f orphanedPods) mend(engine orphans.Engine) string {
	flag := "-docker_endpoint"
	if engine.CRI {
		flag = "-container_runtime_endpoint"
	}
	return fmt.Sprintf("stop them gracefully with `podagent reset -root_dir %s %s %s`, and start the agent again", cmdline.ShellWord(f.root), flag, cmdline.ShellWord(engine.Endpoint))
}

func (f orphanedPods) displacement() (problem, fix string) {
	if len(f.displaced) == 0 {
		return "", ""
	}
	return fmt.Sprintf("pods still run on the files of a directory that was moved or deleted (%s): what they write does not reach %s, whose claims they get at their next start",
			podNames(f.displaced), f.root),
		"if it was moved, give its new path in -root_dir; or else save what they have written, stop the agent, " + f.mend(f.engine)
}

func podNames(pods []container.Pod) string {
	const shown = 3
	var names []string
	for _, pod := range pods {
		names = append(names, pod.Namespace+"/"+pod.Name)
	}
	if slices.Sort(names); len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

func (s *settings) checkNoOrphans(ctx context.Context, runtime capabilities.OwnerLister) error {
	found, err := s.findOrphans(ctx, runtime)
	for _, refused := range found.refusals() {
		err = errors.Join(err, refused)
	}
	return err
}

// removeOrphans stops and removes a group's pods, and writes down how their work has ended.
func (s *settings) removeOrphans(ctx context.Context, group orphanGroup, say func(string)) error {
	if pid := rootdir.Holder(group.Owner); pid != 0 && pid != os.Getpid() {
		return fmt.Errorf("the agent of %s has adopted this directory's pods, and would start them again; stop its process %d first", group.Owner, pid)
	}
	runtime, err := s.openAs(group.engine, group.Owner)
	if err != nil {
		return err
	}
	defer func() { _ = runtime.Close() }()
	say(fmt.Sprintf("taking over from %s in the engine at %s", group.Owner, group.engine.Endpoint))
	if err := agent.ResetFormer(ctx, runtime, s.agent.RootDir, group.Owner, group.Pods, say); err != nil {
		return err
	}
	// Docker has room for few.
	if docker, isDocker := runtime.(*dockertools.Runtime); isDocker {
		return docker.RemoveNetwork(ctx)
	}
	return nil
}
