package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"podagent/agent/source"
	"podagent/internal/safetext"
	"podagent/manifests"
)

const checkUsage = `usage: podagent check [-strict] [-o json] [-allow_privileged] [-max_pods N] PATH...

Checks manifests as the agent would read them. A PATH is a file, a directory,
or - for standard input. Exits with 0 when all are valid and 1 when not.

`

const defaultMaxPods = 250

const (
	checkValid = iota
	checkInvalid
	checkMisused
)

// checker checks one set of files, which must not declare an object twice.
type checker struct {
	strict, allowPrivileged, printJSON bool
	maxPods                            int

	stdin          io.Reader
	stdout, stderr io.Writer

	objects []manifests.Object
	pods    int
	// declared maps an object's key, or a pod's UID, to where it was first seen.
	declared map[string]string
	read     map[string]bool
	failed   bool
}

func newChecker(stdin io.Reader, stdout, stderr io.Writer) *checker {
	return &checker{stdin: stdin, stdout: stdout, stderr: stderr, declared: map[string]string{}, read: map[string]bool{}}
}

// runCheck is the check command. It returns the exit code.
func runCheck(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	c := newChecker(stdin, stdout, stderr)
	flags := c.flags()
	paths, err := parseCheckArgs(flags, args)
	if errors.Is(err, flag.ErrHelp) {
		printCheckUsage(flags, stdout)
		return checkValid
	}
	var origins map[string]string
	if err == nil {
		origins, err = processEnvironment().apply(flags)
	}
	if err == nil && c.maxPods <= 0 {
		err = withOrigins(errors.New("-max_pods must be above zero"), origins)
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
		if err := writeList(stdout, c.objects); err != nil {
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
	flags.IntVar(&c.maxPods, "max_pods", defaultMaxPods, "most pods that may be declared, as for the agent")
	flags.Func("o", "with `json`, print the resulting objects, Secrets included, as one v1 List", func(format string) error {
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
	options.AllowPrivileged, options.MaxPods = c.allowPrivileged, c.maxPods
	result := manifests.Parse(data, options)
	problems := result.Errors
	for _, object := range result.Objects {
		c.objects = append(c.objects, object)
		clash := c.declare(object, options.Origin)
		if clash == "" {
			clash = c.count(object)
		}
		if clash != "" {
			problems = append(problems, manifests.Problem{Origin: options.Origin, Line: object.Line, Message: clash})
		}
	}
	for _, problem := range problems {
		c.fail(problem.String())
	}
	for _, problem := range result.Warnings {
		c.warn(problem)
	}
	if !c.printJSON && len(problems) == 0 && (!c.strict || len(result.Warnings) == 0) {
		c.say(c.stdout, options.Origin+": ok, "+countObjects(result.Objects))
	}
}

// count describes how an object passes the limit that all the files share.
func (c *checker) count(object manifests.Object) string {
	total := c.pods + object.PodCount()
	if total > c.maxPods {
		return fmt.Sprintf("this would make %d pods, and the limit is %d: remove some, or raise -max_pods", total, c.maxPods)
	}
	c.pods = total
	return ""
}

// countObjects gives "1 pod, 2 Secrets", or "0 pods" for nothing at all.
func countObjects(objects []manifests.Object) string {
	counts := map[manifests.Kind]int{}
	for _, object := range objects {
		counts[object.Key().Kind]++
	}
	shortNouns := map[manifests.Kind]string{manifests.KindPod: "pod", manifests.KindClaim: "claim"}
	var parts []string
	for _, kind := range []manifests.Kind{
		manifests.KindPod, manifests.KindDeployment, manifests.KindReplicaSet, manifests.KindReplicationController,
		manifests.KindDaemonSet, manifests.KindStatefulSet, manifests.KindJob, manifests.KindCronJob,
		manifests.KindService, manifests.KindConfigMap, manifests.KindSecret, manifests.KindClaim,
	} {
		noun := cmp.Or(shortNouns[kind], string(kind))
		if count := counts[kind]; count == 1 {
			parts = append(parts, "1 "+noun)
		} else if count > 1 {
			parts = append(parts, fmt.Sprintf("%d %ss", count, noun))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "0 pods")
}

// declare records an object's identities, and describes a clash with another file.
func (c *checker) declare(object manifests.Object, origin string) string {
	identities := []string{object.Key().String()}
	if pod := object.Pod; pod != nil {
		identities[0] = "pod " + identities[0]
		if pod.UID != "" {
			identities = append(identities, "UID "+string(pod.UID))
		}
	}
	for _, identity := range identities {
		if first, taken := c.declared[identity]; taken {
			return identity + " is already declared at " + first
		}
		c.declared[identity] = fmt.Sprintf("%s:%d", origin, object.Line)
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
