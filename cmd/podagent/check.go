package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/source"
	"podagent/internal/safetext"
	"podagent/manifests"
)

const checkUsage = `usage: podagent check [-strict] [-o json] [-allow_privileged] PATH...

Checks manifests as the agent would read them. A PATH is a file, a directory,
or - for standard input. Exits with 0 when all are valid and 1 when not.

`

const (
	checkValid = iota
	checkInvalid
	checkMisused
)

// checker checks one set of files, which must not declare a pod twice.
type checker struct {
	strict, allowPrivileged, printJSON bool

	stdin          io.Reader
	stdout, stderr io.Writer

	pods []*corev1.Pod
	// declared maps a pod's name, or its UID, to where it was first seen.
	declared map[string]string
	read     map[string]bool
	failed   bool
}

// runCheck is the check command. It returns the exit code.
func runCheck(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	c := checker{stdin: stdin, stdout: stdout, stderr: stderr, declared: map[string]string{}, read: map[string]bool{}}
	flags := c.flags()
	paths, err := parseCheckArgs(flags, args)
	if errors.Is(err, flag.ErrHelp) {
		printCheckUsage(flags, stdout)
		return checkValid
	}
	if err != nil {
		c.say(stderr, "podagent check: "+err.Error())
		printCheckUsage(flags, stderr)
		return checkMisused
	}
	for _, path := range paths {
		c.path(path)
	}
	if c.printJSON && !c.failed {
		if err := writePodList(stdout, c.pods); err != nil {
			c.fail("cannot write the list: " + err.Error())
		}
	}
	if c.failed {
		return checkInvalid
	}
	return checkValid
}

func (c *checker) flags() *flag.FlagSet {
	flags := flag.NewFlagSet("check", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.BoolVar(&c.strict, "strict", false, "treat warnings as errors")
	flags.BoolVar(&c.allowPrivileged, "allow_privileged", false, "accept privileged containers, as the agent does with this flag")
	flags.Func("o", "with `json`, print the resulting pods as one v1 List", func(format string) error {
		if c.printJSON = format == "json"; !c.printJSON {
			return errors.New("the only format is json")
		}
		return nil
	})
	return flags
}

func printCheckUsage(flags *flag.FlagSet, out io.Writer) {
	_, _ = io.WriteString(out, checkUsage)
	flags.SetOutput(out)
	flags.PrintDefaults()
}

// parseCheckArgs takes flags before, between and after the paths, up to "--".
func parseCheckArgs(flags *flag.FlagSet, args []string) ([]string, error) {
	var paths, lastPaths []string
	if end := slices.Index(args, "--"); end >= 0 {
		args, lastPaths = args[:end], args[end+1:]
	}
	args = slices.Clone(args)
	for i, arg := range args {
		if name := strings.TrimLeft(arg, "-"); name != arg {
			args[i] = strings.TrimSuffix(arg, name) + strings.ReplaceAll(name, "-", "_")
		}
	}
	for len(args) > 0 {
		if err := flags.Parse(args); err != nil {
			return nil, err
		}
		if args = flags.Args(); len(args) > 0 {
			paths, args = append(paths, args[0]), args[1:]
		}
	}
	if paths = append(paths, lastPaths...); len(paths) == 0 {
		return nil, errors.New("name at least one PATH")
	}
	return paths, nil
}

func (c *checker) path(path string) {
	if path == "-" {
		c.standardInput()
		return
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		c.file(path)
		return
	}
	files, err := source.Files(path)
	if err != nil {
		c.fail(err.Error())
	} else if len(files) == 0 {
		c.warn(manifests.Problem{Origin: path, Message: "the directory holds no manifest files"})
	}
	for _, file := range files {
		c.file(file)
	}
}

// firstVisit keeps an input that is named twice from clashing with itself.
func (c *checker) firstVisit(key string) bool {
	first := !c.read[key]
	c.read[key] = true
	return first
}

func (c *checker) standardInput() {
	if !c.firstVisit("-") {
		return
	}
	data, err := io.ReadAll(io.LimitReader(c.stdin, manifests.MaxSize+1))
	if err != nil {
		c.fail("cannot read standard input: " + err.Error())
		return
	}
	c.parse(data, manifests.Options{Origin: "stdin"})
}

func (c *checker) file(path string) {
	if absolute, err := filepath.Abs(path); err == nil && !c.firstVisit(absolute) {
		return
	}
	data, err := source.ReadFile(path)
	if err != nil {
		c.fail(err.Error())
		return
	}
	c.parse(data, manifests.Options{Origin: path, FileName: filepath.Base(path)})
}

func (c *checker) parse(data []byte, options manifests.Options) {
	options.AllowPrivileged = c.allowPrivileged
	result := manifests.Parse(data, options)
	problems := result.Errors
	for _, pod := range result.Pods {
		c.pods = append(c.pods, pod.Object)
		if clash := c.declare(pod, options.Origin); clash != "" {
			problems = append(problems, manifests.Problem{Origin: options.Origin, Line: pod.Line, Message: clash})
		}
	}
	for _, problem := range problems {
		c.fail(problem.String())
	}
	for _, problem := range result.Warnings {
		c.warn(problem)
	}
	if !c.printJSON && len(problems) == 0 && (!c.strict || len(result.Warnings) == 0) {
		noun := "pods"
		if len(result.Pods) == 1 {
			noun = "pod"
		}
		c.say(c.stdout, fmt.Sprintf("%s: ok, %d %s", options.Origin, len(result.Pods), noun))
	}
}

// declare records a pod's identities, and describes a clash with another file.
func (c *checker) declare(pod manifests.Pod, origin string) string {
	identities := []string{"pod " + pod.Object.Namespace + "/" + pod.Object.Name}
	if pod.Object.UID != "" {
		identities = append(identities, "UID "+string(pod.Object.UID))
	}
	for _, identity := range identities {
		if first, taken := c.declared[identity]; taken {
			return identity + " is already declared at " + first
		}
		c.declared[identity] = fmt.Sprintf("%s:%d", origin, pod.Line)
	}
	return ""
}

func (c *checker) warn(problem manifests.Problem) {
	if c.strict {
		c.fail(problem.String())
		return
	}
	c.say(c.stderr, "warning: "+problem.String())
}

func (c *checker) fail(message string) {
	c.failed = true
	c.say(c.stderr, "error: "+message)
}

func (*checker) say(out io.Writer, line string) {
	_, _ = fmt.Fprintln(out, safetext.Line(line))
}
