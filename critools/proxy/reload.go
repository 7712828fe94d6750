package proxy

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"podagent/internal/common/backoff"
)

const (
	// readEvery is how often the file is compared. Reading it sees through
	// renames, links and mounts alike.
	readEvery    = 100 * time.Millisecond
	largestRules = 1 << 20
)

// rulesFile keeps the last good content of a file in force.
type rulesFile struct {
	path  string
	apply func(*ruleSet)
	log   func(line string)

	loaded reading
}

// reading holds a file's content, or why there is none.
type reading struct{ content, problem string }

func (f *rulesFile) read() reading {
	// Opening a pipe would block.
	if info, err := os.Stat(f.path); err == nil && (!info.Mode().IsRegular() || info.Size() > largestRules) {
		return reading{problem: f.path + " is not a regular file of at most 1 MiB"}
	}
	content, err := os.ReadFile(f.path)
	if err != nil {
		return reading{problem: err.Error()}
	}
	return reading{content: string(content)}
}

func (f *rulesFile) load(current reading) error {
	f.loaded = current
	if current.problem != "" {
		return fmt.Errorf("cannot read the rules: %s", current.problem)
	}
	set, err := parseRules(f.path, []byte(current.content))
	if err != nil {
		return err
	}
	f.apply(set)
	f.log(fmt.Sprintf("%s: rules in force: %d", f.path, len(set.rules)))
	return nil
}

// watch loads a change once it has been read twice, since half of a file can
// be valid: a rule without its count, say.
func (f *rulesFile) watch(ctx context.Context) {
	for previous := f.loaded; backoff.Sleep(ctx, readEvery); {
		current := f.read()
		if current == previous && current != f.loaded {
			if err := f.load(current); err != nil {
				for problem := range strings.SplitSeq(err.Error(), "\n") {
					f.log(problem)
				}
				f.log(f.path + ": the earlier rules stay in force")
			}
		}
		previous = current
	}
}
