package early

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
)

// longestStem leaves a label room for a suffix.
const longestStem = 52

// NameFromFile makes a valid pod name of a file's name.
func NameFromFile(fileName string) string {
	stem := filepath.Base(fileName)
	switch extension := filepath.Ext(stem); strings.ToLower(extension) {
	case ".yaml", ".yml", ".json", ".manifest", ".pod":
		stem = strings.TrimSuffix(stem, extension)
	}
	var labels []string
	for part := range strings.SplitSeq(stem, ".") {
		if label := sanitise(part); label != "" {
			labels = append(labels, label)
		}
	}
	name := strings.Join(labels, ".")
	if name != "" && len(name) <= longestStem && !strings.ContainsFunc(stem, func(r rune) bool { return r > unicode.MaxASCII }) {
		return name
	}
	// So much is lost that another file could end up with the same name.
	return fmt.Sprintf("%s-%08x", cmp.Or(shorten(name), "pod"), crc32.ChecksumIEEE([]byte(stem)))
}

// sanitise keeps the runs of ASCII letters and digits, joined by "-".
func sanitise(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r)
	}), "-")
}

func shorten(name string) string {
	return strings.TrimRight(name[:min(len(name), longestStem)], "-.")
}

// nameContainers names each container that has no name after its image, so
// that neither a new tag nor a new neighbour renames it.
func nameContainers(containers []corev1.Container) {
	taken := map[string]bool{}
	for i := range containers {
		taken[containers[i].Name] = true
	}
	uses := map[string]int{}
	for i := range containers {
		if containers[i].Name != "" {
			continue
		}
		repository, _, _ := strings.Cut(containers[i].Image, "@")
		repository, _, _ = strings.Cut(repository[strings.LastIndexByte(repository, '/')+1:], ":")
		name := cmp.Or(shorten(sanitise(repository)), "container")
		if uses[name]++; taken[name] {
			name = freeName(name, max(uses[name], 2), taken)
		}
		containers[i].Name, taken[name] = name, true
	}
}

// freeName returns stem with the first number from first on that is not a key of taken.
func freeName(stem string, first int, taken map[string]bool) string {
	for number := first; ; number++ {
		name := stem + "-" + strconv.Itoa(number)
		if _, found := taken[name]; !found {
			return name
		}
	}
}
