package statefile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
)

// LoadWithChanges reads a journal of the kind that earlier releases kept: a value as Save writes it,
// and then a line for each change. Torn lines and errors are as in OpenJournal.
func LoadWithChanges[T any](path string, version int) ([]T, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var stored envelope[T]
	decoder := json.NewDecoder(bytes.NewReader(data))
	err = decoder.Decode(&stored)
	var changes []T
	if err == nil && stored.Version == version {
		changes, err = readChanges[T](bytes.TrimPrefix(data[decoder.InputOffset():], []byte("\n")))
	}
	if err := judge(path, stored.Version, version, err); err != nil {
		return nil, err
	}
	return append([]T{stored.Data}, changes...), nil
}

func readChanges[T any](data []byte) (changes []T, err error) {
	var sum uint32
	for text := range bytes.Lines(data) {
		if data = data[len(text):]; len(data) == 0 && torn(text) {
			break
		}
		var (
			line struct {
				Sum    uint32          `json:"crc32"`
				Change json.RawMessage `json:"change"`
			}
			change T
		)
		if err = json.Unmarshal(text, &line); err == nil {
			err = json.Unmarshal(line.Change, &change)
		}
		if sum = crc32.Update(sum, crc32.IEEETable, line.Change); err == nil && sum != line.Sum {
			err = errChecksum
		}
		if err != nil {
			return nil, fmt.Errorf("change %d: %w", len(changes)+1, err)
		}
		changes = append(changes, change)
	}
	return changes, nil
}
