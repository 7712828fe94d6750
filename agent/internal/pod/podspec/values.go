package podspec

import (
	"crypto/sha256"
	"maps"
)

// values converts and digests each value once, however often a pod repeats it. Its zero value is ready.
type values struct {
	texts  map[*Data]map[string]string
	bytes  map[*Data]map[string][]byte
	fields map[string][]byte
	sums   map[*byte][sha256.Size]byte
}

func remember[K comparable, V any](known *map[K]V, key K, compute func() V) V {
	value, found := (*known)[key]
	if !found {
		if value = compute(); *known == nil {
			*known = map[K]V{}
		}
		(*known)[key] = value
	}
	return value
}

// text returns the values that may go into variables; none for nil.
func (v *values) text(data *Data) map[string]string {
	switch {
	case data == nil:
		return nil
	case data.ConfigMap != nil:
		return data.ConfigMap.Data
	}
	return remember(&v.texts, data, func() map[string]string {
		text := map[string]string{}
		for key, value := range data.Secret.Data {
			text[key] = string(value)
		}
		return text
	})
}

// files returns the values that may go into files.
func (v *values) files(data *Data) map[string][]byte {
	if data.Secret != nil {
		return data.Secret.Data
	}
	return remember(&v.bytes, data, func() map[string][]byte {
		files := map[string][]byte{}
		for key, value := range data.ConfigMap.Data {
			files[key] = []byte(value)
		}
		maps.Copy(files, data.ConfigMap.BinaryData)
		return files
	})
}

// sum takes one of the values that files returned.
func (v *values) sum(content []byte) [sha256.Size]byte {
	if len(content) == 0 {
		return sha256.Sum256(nil)
	}
	return remember(&v.sums, &content[0], func() [sha256.Size]byte { return sha256.Sum256(content) })
}
