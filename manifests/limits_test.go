package manifests

import (
	"fmt"
	"strings"
	"testing"
)

func nested(levels int) string {
	return strings.Repeat("[", levels) + strings.Repeat("]", levels)
}

// numbered repeats format, which takes the count so far.
func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

// doubling makes each anchor hold the one before it twice.
func doubling(open, end string) string {
	text := "a0: &a0 {k: v}\n"
	for i := range 40 {
		text += fmt.Sprintf("a%d: &a%[1]d %s*a%d, *a%[3]d%s\n", i+1, open, i, end)
	}
	return text
}

func hostileInputs() []problemCase {
	const tooDeep = "nesting is deeper than 100 levels"
	return []problemCase{
		expect("size", strings.Repeat("#", MaxSize+1), "E: the input is larger than 4 MiB"),
		expect("JSON depth", strings.Repeat("[", MaxSize), "E:1: "+tooDeep),
		expect("YAML depth", "id: a\nb: "+nested(100), "E:2: "+tooDeep),
		expect("YAML depth beyond the library's", "a: "+nested(20_000), "E:1: "+tooDeep),
		expect("depth through an alias", "a: &a "+nested(99)+"\nb: [*a]", "E:2: "+tooDeep),
		expect("nested aliases", doubling("[", "]"), "E:15: aliases expand to more than 100000 values"),
		expect("nested merges", doubling("{<<: [", "]}"), "E:15: aliases expand to more than 100000 values"),
		expect("one long string many times", inContainer("args: [&a "+strings.Repeat("x", 100_000)+strings.Repeat(", *a", 900)+"]"),
			"E:8: aliases expand to more than 4 MiB"),
		expect("tiny YAML values", "a: ["+strings.Repeat("a,", MaxSize/2-10)+"]", "E:1: the input has more than 250000 entries and separators; split it up"),
		expect("long list", inContainer("args: ["+strings.Repeat("a,", 10_001)+"]"), "E:8: spec.containers[0].args: has more than 10000 entries"),
		expect("long command", inEarlyContainer("command: "+strings.Repeat("a ", 20_000)), "E:4: containers[0].command: has more than 10000 entries"),
		expect("tiny JSON values", "["+strings.Repeat("1,", 250_000)+"1]", "E:1: the input has more than 250000 values; split it up"),
		expect("documents", strings.Repeat("~\n---\n", 10_001), "E:20001: the input has more than 10000 documents; split it up"),
		expect("pods", strings.Repeat("- containers: [{image: a}]\n", 1000), "E:251: the input declares more than 250 pods, the limit set by -max_pods"),
	}
}

var asTheAgent = Options{FileName: "web.yaml", MaxPods: 250}

func TestLimits(t *testing.T) {
	checkProblems(t, asTheAgent, hostileInputs()...)
}

func TestInputsAtTheLimits(t *testing.T) {
	checkProblems(t, asTheAgent,
		expect("size", inSpec("")+strings.Repeat("#", MaxSize-len(inSpec("")))),
		expect("YAML depth", inSpec("")+"status: "+nested(99)),
		expect("JSON depth", `{"kind": "List", "items": [], "metadata": `+nested(99)+"}"),
		expect("pods", strings.Repeat("- containers: [{image: a}]\n", 250)),
	)
}

func TestProblemsAreBounded(t *testing.T) {
	for _, c := range []struct {
		input, last string
		count       int
	}{
		{"containers: [" + strings.Repeat("{},", 5000) + "]", "E: stopped after 100 errors; there are more", 101},
		{strings.Repeat("a: b: c\n---\n", 5000), "E: stopped after 100 errors; there are more", 101},
		{inSpec("") + numbered("zzz%d: 1\n", 150), "W: 50 more warnings are not listed", 101},
		{inSpec("") + "? " + strings.Repeat("z", 5000) + "\n: 1", `W:8: ["` + strings.Repeat("z", 80) + `..."]: unknown field, ignored`, 1},
	} {
		if got := describe(Parse([]byte(c.input), fromFile)); len(got) != c.count || got[len(got)-1] != c.last {
			t.Errorf("got %d problems, want %d ending with %q: %.300q", len(got), c.count, c.last, got[max(len(got)-1, 0):])
		}
	}
	errors := Parse([]byte("["+strings.Repeat(`{"kind": "Role"},`, 10_001)+"]"), fromFile).Errors
	if len(errors) != 1 || errors[0].Message != "stopped after 10000 warnings; is this a manifest?" {
		t.Errorf("got %v", errors)
	}
}

func BenchmarkParse(b *testing.B) {
	for _, c := range []problemCase{
		expect("small", inSpec("")),
		expect("early", string(fixture(b, "early.yaml"))),
		expect("v1", string(fixture(b, "v1.yaml"))),
		expect("250 pods", numbered("---\n"+strings.Replace(string(fixture(b, "v1.yaml")), "shop.example", "shop-%d", 1), 250)),
		expect("densest", "containers:\n"+strings.Repeat("- {image: a, command: ["+strings.Repeat("a,", 9990)+"]}\n", 24)),
	} {
		b.Run(c.name, func(b *testing.B) {
			data := []byte(c.input)
			b.ReportAllocs()
			for b.Loop() {
				if result := Parse(data, Options{AllowPrivileged: true}); len(result.Errors) > 0 {
					b.Fatal(result.Errors)
				}
			}
		})
	}
}

func BenchmarkRefuse(b *testing.B) {
	for _, c := range hostileInputs() {
		b.Run(c.name, func(b *testing.B) {
			data := []byte(c.input)
			b.ReportAllocs()
			for b.Loop() {
				Parse(data, asTheAgent)
			}
		})
	}
}
