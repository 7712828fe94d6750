package podspec

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
)

// expansionLimit stops variables that double each other from filling the
// memory. The kernel refuses an argument or variable of this size anyway.
const expansionLimit = 128 << 10

type environment []container.EnvVar

// resolveEnv expands each value against those before it. Of two variables with
// one name, the later wins.
func resolveEnv(declared []corev1.EnvVar) environment {
	var env environment
	for _, variable := range declared {
		value := env.expand(variable.Value)
		if earlier := env.find(variable.Name); earlier != nil {
			earlier.Value = value
		} else {
			env = append(env, container.EnvVar{Name: variable.Name, Value: value})
		}
	}
	return env
}

func (env environment) find(name string) *container.EnvVar {
	for i := range env {
		if env[i].Name == name {
			return &env[i]
		}
	}
	return nil
}

func (env environment) expandAll(texts []string) []string {
	var expanded []string
	for _, text := range texts {
		expanded = append(expanded, env.expand(text))
	}
	return expanded
}

// expand replaces $(NAME) by its value and $$ by $. Anything else, a reference
// to an unknown name included, stays as it is.
func (env environment) expand(text string) string {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, "$")
		if !found || out.Len() > expansionLimit {
			return out.String() + text
		}
		out.WriteString(before)
		replacement, used := env.reference(rest)
		out.WriteString(replacement)
		text = rest[used:]
	}
}

// reference reads what follows a $, and returns the text for both and the
// number of bytes read.
func (env environment) reference(rest string) (string, int) {
	if strings.HasPrefix(rest, "$") {
		return "$", 1
	}
	if !strings.HasPrefix(rest, "(") {
		return "$", 0
	}
	end := strings.IndexByte(rest, ')')
	if end < 0 {
		return "$", 0
	}
	if variable := env.find(rest[1:end]); variable != nil {
		return variable.Value, end + 1
	}
	return "$" + rest[:end+1], end + 1
}
