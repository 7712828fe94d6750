package agent_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"podagent/agent/source"
	"podagent/manifests"
)

// slipPause is the longest that a slip's steps lie apart: less than a removal waits.
const slipPause = simRemovalDelay * 9 / 10

var appFileNames = []string{"a.yaml", "b.yaml", "c.yaml", "caf\xe9.yaml"}

type appObject struct {
	app  *app
	part appPart
}

// appFiles is the directory: what the user means each file to hold, and how that has gone wrong.
type appFiles struct {
	// home is empty for an object that is on the clipboard.
	home map[appObject]string
	// copies holds a second file that declares the object.
	copies map[appObject]string
	// moved holds the objects that have changed files since the directory was last whole and at rest.
	moved map[appObject]bool
	// slips holds what happens to a file's text on its way to the disk.
	slips map[string]func(string) string
	// absent holds the files that a checkout has yet to write, and unrelated counts the others that it wrote.
	absent    map[string]bool
	unrelated int
	parsed    map[string]*manifests.Result
}

func newAppFiles() *appFiles {
	return &appFiles{
		home: map[appObject]string{}, copies: map[appObject]string{}, slips: map[string]func(string) string{},
		moved: map[appObject]bool{}, absent: map[string]bool{}, parsed: map[string]*manifests.Result{},
	}
}

// meant returns a file's text without its slip.
func (s *serviceSim) meant(file string) (text string) {
	for _, a := range s.apps {
		for _, part := range appParts {
			if object := (appObject{a, part}); s.files.home[object] == file || s.files.copies[object] == file {
				text += a.yaml(part)
			}
		}
	}
	return text
}

func (s *serviceSim) showDirectory() {
	f, texts := s.files, map[string]string{}
	for _, file := range appFileNames {
		switch text := s.meant(file); {
		case f.absent[file]:
		case f.slips[file] != nil:
			texts[file] = f.slips[file](text)
		case text != "":
			texts[file] = text
		}
	}
	texts["unrelated.yaml"] = fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: unrelated}, data: {value: v%d}}", f.unrelated)
	var snapshot source.Snapshot
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		snapshot.Units = append(snapshot.Units, simUnit(f.parsed, name, texts[name]))
	}
	s.dir.snapshots <- snapshot
}

// typos are slips that leave every name in the file.
var typos = map[string][2]string{
	"syntax error":     {"metadata: {", "metadata: {{"},
	"wrong type":       {"Seconds: 2\n", "Seconds: two\n"},
	"misspelt kind":    {"kind: Deployment", "kind: Deploymnet"},
	"wrong apiVersion": {"apiVersion: apps/v1", "apiVersion: apps.k8s.io/v1"},
	"namepsace":        {"namespace:", "namepsace:"},
	"misspelt field":   {"workingDir:", "workdir:"},
}

// mistype makes a typo at one place where it fits, or else a syntax error.
func (s *serviceSim) mistype(random *rand.Rand, file, typo string) {
	right, wrong, place := typos[typo][0], typos[typo][1], random.IntN(60)
	s.files.slips[file] = func(text string) string {
		pieces := strings.Split(text, right)
		if len(pieces) == 1 {
			return text + "{\n"
		}
		at := 1 + place%(len(pieces)-1)
		return strings.Join(pieces[:at], right) + wrong + strings.Join(pieces[at:], right)
	}
	s.say("%q gets a typo: %s", file, typo)
}

// typo returns the move that saves an app's file with that typo.
func typo(name string) func(*serviceSim, *rand.Rand, *app) {
	return func(s *serviceSim, random *rand.Rand, a *app) {
		if !a.posted {
			s.mistype(random, s.files.home[appObject{a, podsPart}], name)
			s.rescan()
		}
	}
}

// cutShort leaves a file as a writer that died would: empty, or ending inside a line.
func (s *serviceSim) cutShort(random *rand.Rand, a *app) {
	file, share := s.files.home[appObject{a, podsPart}], pick(random, 0, random.Float64())
	// What is cut from a file that was never in force with it is named nowhere, which is a removal.
	if a.posted || slices.ContainsFunc(slices.Collect(maps.Keys(s.files.moved)), func(object appObject) bool { return s.files.home[object] == file }) {
		return
	}
	s.files.slips[file] = func(text string) string {
		return text[:strings.LastIndex(text[:int(share*float64(len(text)))], "{")+1]
	}
	s.say("%q is cut short at %.0f%%", file, 100*share)
	s.rescan()
}

func (s *serviceSim) mend(*rand.Rand, *app) {
	if len(s.files.slips) > 0 {
		s.say("every file is mended")
		clear(s.files.slips)
		s.rescan()
	}
}

// moveObject returns the move that takes one of an app's objects to another file, which may get a typo.
func moveObject(withTypo bool) func(*serviceSim, *rand.Rand, *app) {
	return func(s *serviceSim, random *rand.Rand, a *app) {
		f, object := s.files, appObject{a, pick(random, configPart, podsPart, podsPart, servicePart)}
		from, to := f.home[object], pick(random, appFileNames...)
		if a.posted || from == to || a.yaml(object.part) == "" {
			return
		}
		way := pick(random, "in one step", "by copy and delete", "by cut and paste", "while the agent is stopped")
		s.say("%s: its %s move from %q to %q %s", a.name, object.part, from, to, way)
		paste := func() {
			if delete(f.slips, to); withTypo {
				s.mistype(random, to, pick(random, "syntax error", "wrong type"))
			}
		}
		switch way {
		case "by copy and delete":
			f.copies[object] = to
			paste()
			s.rescan()
			s.pass(upTo(random, 10*time.Second))
			delete(f.copies, object)
		case "by cut and paste":
			f.home[object] = ""
			s.rescan()
			s.pass(upTo(random, slipPause))
			paste()
		case "while the agent is stopped":
			s.crashAgent()
			paste()
		default:
			paste()
		}
		f.home[object], f.moved[object] = to, true
		s.rescan()
	}
}

// checkout deletes files and writes them again, among others, for longer than a removal waits.
func (s *serviceSim) checkout(random *rand.Rand, _ *app) {
	f := s.files
	writes := slices.DeleteFunc(slices.Clone(appFileNames), func(string) bool { return random.IntN(3) == 0 })
	for _, file := range writes {
		f.absent[file] = true
	}
	writes = append(writes, "", "", "")
	random.Shuffle(len(writes), func(i, j int) { writes[i], writes[j] = writes[j], writes[i] })
	s.say("a checkout deletes files and writes %q", writes)
	s.rescan()
	for _, file := range writes {
		s.pass(upTo(random, slipPause))
		delete(f.absent, file)
		f.unrelated++
		s.rescan()
	}
}

// appendedWrite writes a file with > and then >>, in pieces that end before a document or a second container.
func (s *serviceSim) appendedWrite(random *rand.Rand, a *app) {
	if a.posted {
		return
	}
	file := s.files.home[appObject{a, podsPart}]
	text, end := s.meant(file), 0
	s.say("%q is written in pieces", file)
	for line := range strings.Lines(text) {
		if end > 0 && (line == "---\n" || strings.Contains(line, "- {name: side")) && random.IntN(3) > 0 {
			piece := text[:end]
			s.files.slips[file] = func(string) string { return piece }
			s.say("  up to line %d of %d", strings.Count(piece, "\n"), strings.Count(text, "\n"))
			s.rescan()
			s.pass(upTo(random, slipPause))
		}
		end += len(line)
	}
	delete(s.files.slips, file)
	s.rescan()
}
