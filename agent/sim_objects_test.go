package agent_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"podagent/agent/source"
	"podagent/manifests"
)

// The objects of a history. All other names are bare pods.
const (
	simConfig     = "cfg"
	simDeployment = "web"
	simJob        = "job"
)

var simNames = []string{"p0", "p1", "p2", simConfig, simDeployment, simJob}

// simContainer is a declared container. It carries its own description in a
// variable, which is how the oracle knows what runs.
type simContainer struct {
	name, image, program string
	revision, port       int
	readsConfig          bool
}

func (c simContainer) isInit() bool { return c.name == "init" }

func (c simContainer) String() string {
	return fmt.Sprintf("%s %s r%d %s port=%d config=%t", c.name, c.image, c.revision, c.program, c.port, c.readsConfig)
}

func (c simContainer) yaml() string {
	env, ports := fmt.Sprintf("{name: SPEC, value: %q}", c), ""
	if c.readsConfig {
		env += ", {name: CONFIG, valueFrom: {configMapKeyRef: {name: cfg, key: value}}}"
	}
	if c.port != 0 {
		ports = ", " + hostPort(c.port)
	}
	return fmt.Sprintf(`{name: %s, image: %q, args: ["%s"], env: [%s]%s}`, c.name, c.image, strings.ReplaceAll(c.program, " ", `", "`), env, ports)
}

// simObject is one version of an object. It is never changed.
type simObject struct {
	name, policy string
	containers   []simContainer
	// count is the replicas, the completions or the config's value.
	count int
}

func (o *simObject) port() (port int) {
	for _, c := range o.containers {
		port = max(port, c.port)
	}
	return port
}

func (o *simObject) container(name string) (simContainer, bool) {
	for _, c := range o.containers {
		if c.name == name {
			return c, true
		}
	}
	return simContainer{}, false
}

func (o *simObject) String() string {
	return fmt.Sprintf("%s %s x%d %q", o.name, o.policy, o.count, o.containers)
}

// yaml is one line that ends in its closing brace, so that every cut of it is an error.
func (o *simObject) yaml() string {
	var inits, mains []string
	for _, c := range o.containers {
		if c.isInit() {
			inits = append(inits, c.yaml())
		} else {
			mains = append(mains, c.yaml())
		}
	}
	spec := fmt.Sprintf("spec: {restartPolicy: %s, terminationGracePeriodSeconds: 5, initContainers: [%s], containers: [%s]}", o.policy, strings.Join(inits, ", "), strings.Join(mains, ", "))
	kind := "v1, kind: Pod"
	switch o.name {
	case simConfig:
		kind, spec = "v1, kind: ConfigMap", fmt.Sprintf("data: {value: v%d}", o.count)
	case simDeployment:
		kind, spec = "apps/v1, kind: Deployment", fmt.Sprintf("spec: {replicas: %d, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, %s}}", o.count, spec)
	case simJob:
		kind, spec = "batch/v1, kind: Job", fmt.Sprintf("spec: {completions: %d, parallelism: 2, backoffLimit: 1000, template: {%s}}", o.count, spec)
	}
	return fmt.Sprintf("---\n{apiVersion: %s, metadata: {name: %s}, %s}\n", kind, o.name, spec)
}

// simUser writes the manifests.
type simUser struct {
	// home is the file of each object; empty for one that is posted.
	home map[string]string
	// written is what the user means to declare, and former the version before.
	written, former map[string]*simObject
	// drafts holds the latest version even of what is deleted.
	drafts map[string]*simObject
	files  map[string]string
	// spoiled holds the files whose content is no manifest.
	spoiled    map[string]bool
	unreadable bool
	parsed     map[string]*manifests.Result
	// lateImage is missing until the round ends.
	lateImage string
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func upTo(random *rand.Rand, limit time.Duration) time.Duration {
	return 1 + time.Duration(random.Int64N(int64(limit)))
}

func newSimUser(random *rand.Rand) *simUser {
	u := &simUser{
		home: map[string]string{}, written: map[string]*simObject{}, former: map[string]*simObject{}, drafts: map[string]*simObject{},
		files: map[string]string{"b.yaml": "[]"}, spoiled: map[string]bool{}, parsed: map[string]*manifests.Result{}, lateImage: "late:0",
	}
	for _, name := range simNames {
		u.home[name] = pick(random, "", "", "a.yaml", "b.yaml")
		draft := &simObject{name: name, policy: pick(random, "Always", "OnFailure", "Never"), count: 1 + random.IntN(3)}
		members := pick(random, []string{"a"}, []string{"a", "b"}, []string{"init", "a"}, []string{"init", "a", "b"})
		switch name {
		case simConfig:
			members = nil
		case simDeployment:
			draft.policy, members = "Always", []string{"a"}
		case simJob:
			draft.policy, members = pick(random, "OnFailure", "Never"), []string{"a"}
		}
		for _, member := range members {
			draft.containers = append(draft.containers, newSimContainer(random, name, member))
		}
		u.drafts[name] = draft
	}
	return u
}

func newSimContainer(random *rand.Rand, object, name string) simContainer {
	c := simContainer{name: name, image: pick(random, "app:1", "app:2"), program: pick(random, "serve", "serve", "ignore-term"), readsConfig: random.IntN(4) == 0}
	switch {
	case c.isInit(), object == simJob:
		c.program = pick(random, c.program, "exit 0")
	case object != simDeployment && random.IntN(6) == 0:
		c.program = pick(random, "exit 0", "exit 1")
	}
	return c
}

// revise returns the next version of an object, and the kind of edit.
func (u *simUser) revise(random *rand.Rand, name string) (*simObject, string) {
	next := *u.drafts[name]
	next.containers = slices.Clone(next.containers)
	choice := random.IntN(10)
	switch {
	case u.written[name] == nil:
		return &next, "create"
	case choice < 3 && u.former[name] != nil:
		return u.former[name], "undo"
	case name == simConfig:
		next.count++
		return &next, "config"
	}
	c, bare := &next.containers[random.IntN(len(next.containers))], name != simJob && name != simDeployment
	switch {
	case choice == 3:
		c.image = u.lateImage
		return &next, "missing image"
	case choice == 4 && name == simDeployment:
		next.count = random.IntN(4)
		return &next, "scale"
	case choice == 4 && bare && next.containers[len(next.containers)-1].name == "b":
		next.containers = next.containers[:len(next.containers)-1]
		return &next, "drop a container"
	case choice == 4 && bare:
		next.containers = append(next.containers, newSimContainer(random, name, "b"))
		return &next, "add a container"
	case (choice == 5 || choice == 6) && bare:
		c = &next.containers[slices.IndexFunc(next.containers, func(c simContainer) bool { return c.name == "a" })]
		base := 8000 + 10*slices.Index(simNames, name)
		c.port = pick(random, 0, base, base+1)
		return &next, "host port"
	}
	port, revision := c.port, c.revision+1
	*c = newSimContainer(random, name, c.name)
	c.port, c.revision = port, revision
	return &next, "container"
}

// save writes a file as the user means it. Only a.yaml is ever deleted, since
// a file that vanishes as a spoiled one appears counts as renamed.
func (u *simUser) save(file string) {
	content := ""
	for _, name := range simNames {
		if u.home[name] == file && u.written[name] != nil {
			content += u.written[name].yaml()
		}
	}
	delete(u.spoiled, file)
	if u.files[file] = content; content == "" && file == "a.yaml" {
		delete(u.files, file)
	} else if content == "" {
		u.files[file] = "[]"
	}
}

func (u *simUser) spoil(random *rand.Rand, file string) (kind string) {
	// A broken file keeps what any of its texts has kept, and the oracle knows only the present one.
	if u.spoiled[file] {
		return "bad file"
	}
	u.save(file)
	whole := u.files[file]
	u.spoiled[file] = true
	if open := strings.LastIndex(whole, "\n{") + 2; open > 1 && random.IntN(2) == 0 {
		u.files[file] = whole[:open+random.IntN(len(whole)-open-1)]
		return "half-written file"
	}
	u.files[file] = pick(random, "", "# nothing\n", "{{{", pod("p0", "containers: 7"))
	return "bad file"
}

func (u *simUser) snapshot() (snapshot source.Snapshot) {
	if u.unreadable {
		return source.Snapshot{Err: errors.New("permission denied")}
	}
	for _, name := range slices.Sorted(maps.Keys(u.files)) {
		snapshot.Units = append(snapshot.Units, simUnit(u.parsed, name, u.files[name]))
	}
	return snapshot
}

// simUnit parses each content once, as the real source does.
func simUnit(parsed map[string]*manifests.Result, name, text string) source.Unit {
	origin, key := "/etc/pods/"+name, name+text
	if parsed[key] == nil {
		parsed[key] = new(manifests.Parse([]byte(text), manifests.Options{Origin: origin, FileName: name}))
	}
	return source.Unit{Origin: origin, Result: parsed[key]}
}

type simDirectory struct{ snapshots chan source.Snapshot }

func (*simDirectory) Kind() source.Kind { return source.KindFile }
func (*simDirectory) Location() string  { return "/etc/pods" }

func (d *simDirectory) Run(ctx context.Context, report func(source.Snapshot)) {
	for {
		select {
		case <-ctx.Done():
			return
		case snapshot := <-d.snapshots:
			report(snapshot)
		}
	}
}
