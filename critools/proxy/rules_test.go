package proxy

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"podagent/internal/testkit"
)

func parsed(t *testing.T, content string) *ruleSet {
	t.Helper()
	set, err := parseRules("rules.yaml", []byte(content))
	must(t, err)
	return set
}

func codeFor(set *ruleSet, method string) codes.Code {
	fault, _ := set.match(method)
	return status.Code(fault.Err)
}

func TestTheFirstRuleThatIsNotUsedUpHits(t *testing.T) {
	set := parsed(t, `rules: [{method: "St*Container", error: Aborted, count: 2}, {method: "*Container", error: Internal, count: 1}]`)
	var got []codes.Code
	for _, method := range []string{"ListContainers", "StartContainer", "StopContainer", "StopContainer", "StopContainer"} {
		got = append(got, codeFor(set, method))
	}
	if want := []codes.Code{codes.OK, codes.Aborted, codes.Aborted, codes.Internal, codes.OK}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestASeedFixesWhichCallsAreHit(t *testing.T) {
	hits := func(more string, between ...string) (calls []int) {
		set := parsed(t, `rules: [{method: Status, error: Aborted, probability: 0.5}, {method: Version, error: Aborted, probability: 0.25, `+more+`}]`)
		for i := range 1000 {
			for _, method := range between {
				_, _ = set.match(method)
			}
			if codeFor(set, "Version") != codes.OK {
				calls = append(calls, i)
			}
		}
		return calls
	}
	first := hits("seed: 7")
	if len(first) < 200 || len(first) > 300 {
		t.Errorf("%d hits in 1000, want about 250", len(first))
	}
	if !slices.Equal(first, hits("seed: 7", "Status")) {
		t.Error("calls of another method changed the hits")
	}
	if slices.Equal(first, hits("seed: 8")) {
		t.Error("another seed gave the same hits")
	}
	if got := hits("seed: 7, count: 3"); !slices.Equal(got, first[:3]) {
		t.Errorf("with a count: %v, want %v", got, first[:3])
	}
}

func TestBadRulesNameTheFileLineAndField(t *testing.T) {
	const start = "rules:\n- method: Version\n  "
	for content, want := range map[string]string{
		"# nothing":                              ": is empty",
		"rules: [\n":                             ": yaml: line 1",
		"rules: []\n---\nrules: []":              ":2: a second document",
		"- method: Version":                      ":1: the file: must be a mapping",
		"{}":                                     ":1: rules: is missing",
		"rules:":                                 ":1: rules: must be a list",
		"rules: []\nseed: 1":                     ":2: seed: unknown field",
		"rules:\n- Version":                      ":2: rules[0]: must be a mapping",
		"rules:\n- hang: true":                   ":2: rules[0].method: is missing",
		"rules:\n- method: RunPod":               `:2: rules[0].method: "RunPod" matches no CRI method`,
		"rules:\n- method: Nothing*":             `:2: rules[0].method: "Nothing*" matches no CRI method`,
		"rules:\n- method: execsync":             `:2: rules[0].method: "execsync" matches no CRI method: write ExecSync`,
		"rules:\n- method: '[a'":                 `:2: rules[0].method: "[a" is not a pattern`,
		"rules:\n- method: [Version]":            ":2: rules[0].method: must be a method's name",
		start + "hang: false":                    ":2: rules[0]: has no fault",
		start + "hnag: true":                     ":3: rules[0].hnag: unknown field; the fields are: count, delay",
		start + "hang: maybe":                    `:3: rules[0].hang: must be true or false, not "maybe"`,
		start + "method: Status":                 ":3: rules[0].method: is given twice",
		start + "error: OK":                      ":3: rules[0].error: must be a gRPC code",
		start + "error: Broken":                  ":3: rules[0].error: must be a gRPC code",
		start + "delay: 5":                       ":3: rules[0].delay: must be a duration",
		start + "delay: -1s":                     ":3: rules[0].delay: must be a duration",
		start + "count: 0":                       ":3: rules[0].count: must be a whole number from 1",
		start + "count:":                         ":3: rules[0].count: must be a whole number from 1",
		start + "probability: 1.5":               ":3: rules[0].probability: must be a number",
		start + "probability: NaN":               ":3: rules[0].probability: must be a number",
		start + "hang: true\n  error: Aborted":   ":4: rules[0].error: a call that hangs",
		start + "hang: true\n  seed: 1":          ":4: rules[0].seed: needs a probability",
		start + "hang: true\n  message: why":     ":4: rules[0].message: needs an error",
		start + "count: x\n- {method: Version} ": ":4: rules[1]: has no fault",
	} {
		if _, err := parseRules("rules.yaml", []byte(content)); err == nil || !strings.Contains(err.Error(), "rules.yaml"+want) {
			t.Errorf("%q: got %v, want %s", content, err, want)
		}
	}
}

func TestTheManualsRulesAreValid(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testkit.RepoRoot(t), "docs/criproxy.md"))
	must(t, err)
	examples := regexp.MustCompile("(?s)```yaml\n(rules:.*?)```").FindAllSubmatch(page, -1)
	if len(examples) == 0 {
		t.Fatal("the page shows no rules")
	}
	for _, example := range examples {
		parsed(t, string(example[1]))
	}
}

func TestReloadKeepsTheLastGoodRules(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var set atomic.Pointer[ruleSet]
		said := make(chan string, 16)
		file := rulesFile{path: filepath.Join(t.TempDir(), "rules.yaml"), apply: set.Store, log: func(line string) { said <- line }}
		write := func(content string) { must(t, os.WriteFile(file.path, []byte(content), 0o600)) }
		pass := func(readings int) {
			time.Sleep(time.Duration(readings) * readEvery)
			synctest.Wait()
		}
		expect := func(what string, code codes.Code, logged ...string) {
			t.Helper()
			pass(10)
			var lines []string
			for len(said) > 0 {
				lines = append(lines, <-said)
			}
			if got := codeFor(set.Load(), "Version"); got != code || !slices.EqualFunc(lines, logged, strings.Contains) {
				t.Fatalf("%s: code %v and lines %q, want %v and %q", what, got, lines, code, logged)
			}
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		const once = "rules: [{method: Version, error: Aborted, count: 1}]"
		write(once)
		must(t, file.load(file.read()))
		go file.watch(ctx)

		expect("the start", codes.Aborted, "rules in force: 1")
		write(once)
		expect("the same content, whose count is used up", codes.OK)
		write("rules: [{method: Version, error: DataLoss}]")
		pass(1)
		write("rules: [{method: Version, error: Internal}]")
		expect("an edit in two steps", codes.Internal, "rules in force: 1")
		write("rules:\n- method: Verson")
		expect("a bad edit", codes.Internal, "rules.yaml:2: rules[0].method", "the earlier rules stay")
		must(t, os.Remove(file.path))
		expect("a missing file", codes.Internal, "no such file", "the earlier rules stay")
		must(t, os.Symlink(".", file.path))
		expect("a directory", codes.Internal, "not a regular file", "the earlier rules stay")
		must(t, os.Remove(file.path))
		write("rules: []")
		expect("no rules", codes.OK, "rules in force: 0")
	})
}

func TestARunningProxyFollowsItsFile(t *testing.T) {
	r := newRig(t, "rules: []", echo)
	must(t, r.version(t.Context()))
	must(t, os.WriteFile(r.options.RulesFile+".new", []byte("rules: [{method: Version, error: Aborted}]"), 0o600))
	must(t, os.Rename(r.options.RulesFile+".new", r.options.RulesFile))
	testkit.Eventually(t, "the new rule to hit", func() bool { return status.Code(r.version(t.Context())) == codes.Aborted })
}
