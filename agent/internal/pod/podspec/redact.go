package podspec

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	// shortestSecret is the least that is hidden: hiding less would only point it out.
	shortestSecret = 4
	// rememberedSecrets covers the containers that still run with, or tell of, an earlier value.
	rememberedSecrets = 32
)

// Redactor hides a pod's secrets in text that its containers or the runtime
// wrote. It is safe for concurrent use, and its zero value hides nothing.
type Redactor struct {
	mu sync.Mutex
	// secrets has the most recently learnt last.
	secrets []*Data
}

// Learn adds the Secrets among config.
func (r *Redactor) Learn(config ...*Data) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, data := range config {
		if data.Secret != nil {
			r.secrets = append(slices.DeleteFunc(r.secrets, func(known *Data) bool { return known.Digest == data.Digest }), data)
		}
	}
	r.secrets = slices.Delete(r.secrets, 0, max(len(r.secrets)-len(config)-rememberedSecrets, 0))
}

// Redact replaces each line of each secret, as it is or as Go quotes it.
func (r *Redactor) Redact(text string) string {
	if text == "" {
		return ""
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	var found []string
	for _, data := range r.secrets {
		for _, value := range data.Secret.Data {
			for line := range strings.Lines(string(value)) {
				if line = strings.TrimSpace(line); len(line) >= shortestSecret {
					quoted := strconv.Quote(line)
					found = append(found, line, quoted[1:len(quoted)-1])
				}
			}
		}
	}
	found = slices.DeleteFunc(found, func(secret string) bool { return !strings.Contains(text, secret) })
	slices.SortFunc(found, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range found {
		pairs = append(pairs, secret, "[secret]")
	}
	return strings.NewReplacer(pairs...).Replace(text)
}
