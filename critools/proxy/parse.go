package proxy

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// parser gathers every problem of a rules file, each with its line and field.
type parser struct {
	file     string
	problems []error
}

// fields says how to read each member of a mapping.
type fields map[string]func(value *yaml.Node) error

func parseRules(file string, content []byte) (*ruleSet, error) {
	var document, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		// An editor that saves in place passes through this state.
		return nil, fmt.Errorf("%s: is empty: write `rules: []` for no rules", file)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	if err := decoder.Decode(&second); err == nil {
		return nil, fmt.Errorf("%s:%d: a second document: put all rules into one list", file, second.Line)
	} else if !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s: %w", file, err)
	}

	p, set, root := &parser{file: file}, &ruleSet{}, document.Content[0]
	given := p.mapping(root, "", fields{"rules": func(list *yaml.Node) error {
		if list.Kind != yaml.SequenceNode {
			return errors.New("must be a list; write [] for no rules")
		}
		for i, item := range list.Content {
			set.rules = append(set.rules, p.rule(item, fmt.Sprintf("rules[%d]", i)))
		}
		return nil
	}})
	if given != nil && given["rules"] == nil {
		p.report(root, "rules", "is missing")
	}
	return set, errors.Join(p.problems...)
}

func (p *parser) report(node *yaml.Node, field, problem string) {
	p.problems = append(p.problems, fmt.Errorf("%s:%d: %s: %s", p.file, node.Line, cmp.Or(field, "the file"), problem))
}

// mapping returns the keys that node has, or nil if it is no mapping.
func (p *parser) mapping(node *yaml.Node, at string, known fields) map[string]*yaml.Node {
	names := strings.Join(slices.Sorted(maps.Keys(known)), ", ")
	if node = cmp.Or(node.Alias, node); node.Kind != yaml.MappingNode {
		p.report(node, at, "must be a mapping, with the fields: "+names)
		return nil
	}
	given := map[string]*yaml.Node{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], cmp.Or(pair[1].Alias, pair[1])
		field := strings.TrimPrefix(at+"."+key.Value, ".")
		if read := known[key.Value]; read == nil {
			p.report(key, field, "unknown field; the fields are: "+names)
		} else if given[key.Value] != nil {
			p.report(key, field, "is given twice")
		} else if err := read(value); err != nil {
			p.report(key, field, err.Error())
		}
		given[key.Value] = key
	}
	return given
}

func (p *parser) rule(node *yaml.Node, at string) rule {
	r := rule{place: fmt.Sprintf("%s:%d", p.file, node.Line)}
	code, message, seed, earlier := codes.OK, "criproxy: injected by "+r.place, uint64(0), len(p.problems)
	given := p.mapping(node, at, fields{
		"method":    scalar(&r.pattern, "a method's name or a pattern", parsePattern),
		"error":     scalar(&code, "a gRPC code, such as Unavailable", parseCode),
		"message":   scalar(&message, "text", func(text string) (string, error) { return text, nil }),
		"delay":     scalar(&r.fault.Delay, "a duration above zero, such as 500ms", parseDelay),
		"hang":      scalar(&r.fault.Hang, "true or false", parseBool),
		"loseReply": scalar(&r.fault.LoseReply, "true or false", parseBool),
		"count":     scalar(&r.count, "a whole number from 1", wholeFrom(1)),
		"seed":      scalar(&seed, "a whole number from 0", wholeFrom(0)),
		"probability": scalar(&r.probability, "a number above 0 and at most 1", func(text string) (float64, error) {
			number, err := strconv.ParseFloat(text, 64)
			return number, unless(err == nil && number > 0 && number <= 1)
		}),
	})
	if code != codes.OK {
		r.fault.Err = status.Error(code, message)
	}
	if r.probability > 0 {
		r.dice = rand.New(rand.NewPCG(seed, 0))
	}
	switch {
	case len(p.problems) > earlier:
	case given["method"] == nil:
		p.report(node, at+".method", `is missing; "*" matches every method`)
	case r.fault == Fault{}:
		p.report(node, at, "has no fault: give error, delay, hang or loseReply")
	case r.fault.Hang && code != codes.OK:
		p.report(given["error"], at+".error", "a call that hangs gets no answer: leave out error or hang")
	case given["message"] != nil && code == codes.OK:
		p.report(given["message"], at+".message", "needs an error")
	case given["seed"] != nil && r.dice == nil:
		p.report(given["seed"], at+".seed", "needs a probability")
	}
	return r
}

// errWrongValue is a failure to parse of which the wanted form says enough.
var errWrongValue = errors.New("wrong value")

func unless(valid bool) error {
	if valid {
		return nil
	}
	return errWrongValue
}

func scalar[T any](into *T, want string, parse func(text string) (T, error)) func(*yaml.Node) error {
	return func(node *yaml.Node) (err error) {
		if node.Kind != yaml.ScalarNode || node.Tag == "!!null" {
			return fmt.Errorf("must be %s", want)
		}
		if *into, err = parse(node.Value); errors.Is(err, errWrongValue) {
			return fmt.Errorf("must be %s, not %q", want, node.Value)
		}
		return err
	}
}

func parsePattern(pattern string) (string, error) {
	if _, err := path.Match(pattern, ""); err != nil {
		return "", fmt.Errorf("%q is not a pattern: use *, ? and [...]", pattern)
	}
	methods := Methods()
	if slices.ContainsFunc(methods, func(method string) bool { return matches(pattern, method) }) {
		return pattern, nil
	}
	if i := slices.IndexFunc(methods, func(method string) bool { return strings.EqualFold(path.Base(pattern), method) }); i >= 0 {
		return "", fmt.Errorf("%q matches no CRI method: write %s", pattern, methods[i])
	}
	return "", fmt.Errorf("%q matches no CRI method: criproxy -methods lists them", pattern)
}

// parseCode takes both of gRPC's spellings: NotFound and NOT_FOUND.
func parseCode(name string) (codes.Code, error) {
	for code := codes.Canceled; code <= codes.Unauthenticated; code++ {
		if name == code.String() {
			return code, nil
		}
	}
	var code codes.Code
	err := code.UnmarshalJSON([]byte(strconv.Quote(name)))
	return code, unless(err == nil && code != codes.OK)
}

func parseDelay(text string) (time.Duration, error) {
	delay, err := time.ParseDuration(text)
	return delay, unless(err == nil && delay > 0)
}

func parseBool(text string) (bool, error) {
	return text == "true", unless(text == "true" || text == "false")
}

func wholeFrom(least uint64) func(string) (uint64, error) {
	return func(text string) (uint64, error) {
		number, err := strconv.ParseUint(text, 10, 64)
		return number, unless(err == nil && number >= least)
	}
}
