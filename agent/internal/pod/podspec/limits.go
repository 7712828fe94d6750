package podspec

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const (
	// maxExec is what execve takes with the usual stack of 8 MiB, less room for the image's variables.
	maxExec = 2<<20 - 4<<10
	// execOverhead is the NUL and the pointer of each string.
	execOverhead = 9
	maxPath      = 4096

	// The work of resolving a container and a pod, in bytes. It counts values that
	// a later one replaces, and entryCost for each variable and each file, and
	// lookCost for each file of each mount.
	maxContainerWork = 8 << 20
	maxPodWork       = 32 << 20
	entryCost        = 64
	lookCost         = 8

	// maxFiles bounds the bytes in the config volumes of a new version's containers. A
	// version that is in force is given more, since no bound was checked for it before.
	maxFiles        = 32 << 20
	maxFilesInForce = 8 * maxFiles
)

// maxString is the kernel's MAX_ARG_STRLEN, which includes the NUL.
var maxString = 32 * os.Getpagesize()

var errTooMuch = errors.New("variables, arguments and config files expand to more than any pod needs")

// budget bounds the work of resolving a pod, however its parts repeat each other.
type budget struct{ pod, container int }

func (b *budget) spend(bytes int) error {
	b.pod, b.container = b.pod+bytes, b.container+bytes
	switch {
	case b.container > maxContainerWork:
		return fmt.Errorf("%w (%d MiB in one container): repeat less of them", errTooMuch, maxContainerWork>>20)
	case b.pod > maxPodWork:
		return fmt.Errorf("%w (%d MiB in all containers): repeat less of them", errTooMuch, maxPodWork>>20)
	}
	return nil
}

// Measure returns the bytes that pod expands to, and why it could not start, whatever its ConfigMaps and Secrets hold.
func Measure(pod *corev1.Pod) (expanded int, unrunnable error) {
	r := (&Version{Pod: pod}).reader(Facts{})
	r.withoutConfig = true
	unrunnable = r.checkPod()
	return r.work.pod, unrunnable
}

// checkPod returns the first thing that the kernel would refuse, or that is out of bounds.
func (r reader) checkPod() error {
	size := 0
	for _, member := range Members(r.pod) {
		r.work.container = 0
		files, err := r.checkContainer(member.Container)
		if errors.Is(err, errTooMuch) {
			return fmt.Errorf("with container %s, the pod's %w", member.Name, err)
		} else if err != nil {
			return err
		}
		if size += sizeOf(files); size > maxFiles {
			return tooManyBytes(member.Container, maxFiles)
		}
	}
	return nil
}

func (r reader) checkContainer(spec *corev1.Container) (map[string][]File, error) {
	env, _, err := r.process(spec)
	if err != nil {
		return nil, err
	}
	for _, command := range execCommands(spec) {
		if _, err := checkArguments(spec, command.field, command.words, 0); err != nil {
			return nil, err
		}
		if err := r.work.spend(len(strings.Join(command.words, ""))); err != nil {
			return nil, err
		}
	}
	for _, mount := range spec.VolumeMounts {
		if _, err := r.subPath(env, mount, func(string) {}); err != nil {
			return nil, err
		}
	}
	return r.files(spec)
}

// commandLine is a container's command and args, expanded.
type commandLine struct{ command, args []string }

// process resolves what execve gets, and refuses what that would. No error quotes a value, as the runtime's may.
func (r reader) process(spec *corev1.Container) (environment, commandLine, error) {
	env, err := r.environment(spec)
	if err != nil {
		return nil, commandLine{}, err
	}
	total, largest := 0, ""
	for _, variable := range env.list() {
		size := len(variable.Name) + len("=") + len(variable.Value)
		if flaw := flawOf(variable.Value, size); flaw != "" {
			return nil, commandLine{}, fmt.Errorf("%s would %s: mount that value as a file", r.describe(spec, variable.Name), flaw)
		}
		if total += size + execOverhead; largest == "" || len(variable.Value) > len(env[largest]) {
			largest = variable.Name
		}
	}
	if total > maxExec {
		return nil, commandLine{}, fmt.Errorf("the variables would take %d KiB, and the kernel allows 2 MiB with the arguments; the largest is %s: mount such values as files",
			total>>10, r.describe(spec, largest))
	}
	line, before := commandLine{env.expandAll(spec.Command), env.expandAll(spec.Args)}, total
	if total, err = checkArguments(spec, "command", line.command, total); err == nil {
		total, err = checkArguments(spec, "args", line.args, total)
	}
	return env, line, cmp.Or(err, r.work.spend(total-before))
}

// checkArguments adds the size of words to total.
func checkArguments(spec *corev1.Container, field string, words []string, total int) (int, error) {
	for i, word := range words {
		if flaw := flawOf(word, len(word)); flaw != "" {
			return total, fmt.Errorf("%s[%d] of container %s would %s: mount that value as a file", field, i, spec.Name, flaw)
		}
		if total += len(word) + execOverhead; total > maxExec {
			return total, fmt.Errorf("%s[%d] of container %s would pass the 2 MiB that the kernel allows for arguments and variables: mount such values as files", field, i, spec.Name)
		}
	}
	return total, nil
}

func flawOf(text string, size int) string {
	switch {
	case size >= maxString:
		return fmt.Sprintf("be longer than the kernel's limit of %d KiB", maxString>>10)
	case strings.ContainsRune(text, 0):
		return "hold a NUL byte"
	}
	return ""
}

// describe names a variable and where its value comes from.
func (r reader) describe(spec *corev1.Container, name string) string {
	described := fmt.Sprintf("variable %.253s of container %s", name, spec.Name)
	from := func(ref reference, key string) (string, bool) {
		data := r.config.Find(ref.in(r.pod))
		_, found := r.values.text(data)[key]
		return fmt.Sprintf("%s, from key %q of %s,", described, key, ref.in(r.pod)), found
	}
	for _, variable := range slices.Backward(spec.Env) {
		if variable.Name != name {
			continue
		}
		switch ref, key := keyReference(variable.ValueFrom); {
		case ref.kind != "":
			if text, found := from(ref, key); found {
				return text
			}
		case strings.Contains(variable.Value, "$("):
			return described + ", with each $(NAME) in it expanded,"
		default:
			return described
		}
	}
	for _, source := range slices.Backward(spec.EnvFrom) {
		key, prefixed := strings.CutPrefix(name, source.Prefix)
		if text, found := from(envFromReference(source), key); prefixed && found {
			return text
		}
	}
	return described
}

type execCommand struct {
	field string
	words []string
}

// execCommands lists what a container's probes and hooks run.
func execCommands(spec *corev1.Container) (commands []execCommand) {
	for i, probe := range []*corev1.Probe{spec.StartupProbe, spec.LivenessProbe, spec.ReadinessProbe} {
		if probe != nil && probe.Exec != nil {
			field := []string{"startup", "liveness", "readiness"}[i] + "Probe.exec.command"
			commands = append(commands, execCommand{field, ExpandLiterals(spec, probe.Exec.Command)})
		}
	}
	hooks := cmp.Or(spec.Lifecycle, &corev1.Lifecycle{})
	for i, hook := range []*corev1.LifecycleHandler{hooks.PostStart, hooks.PreStop} {
		if hook != nil && hook.Exec != nil {
			commands = append(commands, execCommand{"lifecycle." + []string{"postStart", "preStop"}[i] + ".exec.command", hook.Exec.Command})
		}
	}
	return commands
}

func sizeOf(volumes map[string][]File) (size int) {
	for _, files := range volumes {
		for _, file := range files {
			size += len(file.Data)
		}
	}
	return size
}

func tooManyBytes(spec *corev1.Container, limit int) error {
	return fmt.Errorf("with container %s, the pod's config volumes would hold more than %d MiB: mount fewer copies, or use a hostPath", spec.Name, limit>>20)
}
