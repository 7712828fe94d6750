//go:build e2e

package upgrade

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"podagent/internal/testkit/node"
)

// state is what a user can see, as a value for each place, such as "/services.items[0].clusterIP".
type state map[string]string

// volatile matches what any restart changes, and the version that an agent reports.
var volatile = regexp.MustCompile(`\.resourceVersion$|/minions\.items\[\d+\]\.version$`)

// addReplies adds each member of the replies to GETs of paths.
func (s state) addReplies(server *node.Node, paths ...string) {
	server.Helper()
	for _, path := range paths {
		s.addJSON(path, json.RawMessage(server.Get(path)))
	}
}

func (s state) addJSON(place string, value json.RawMessage) {
	var members map[string]json.RawMessage
	var items []json.RawMessage
	switch {
	case volatile.MatchString(place):
	case json.Unmarshal(value, &items) == nil:
		s[place+" has"] = fmt.Sprint(len(items), " items")
		for i, item := range items {
			s.addJSON(fmt.Sprintf("%s[%d]", place, i), item)
		}
	case json.Unmarshal(value, &members) == nil:
		for name, member := range members {
			s.addJSON(place+"."+name, member)
		}
	default:
		s[place] = string(value)
	}
}

// addFiles adds the files of dir, which clients have copies of.
func (s state) addFiles(server *node.Node, dir string) {
	server.Helper()
	entries, err := os.ReadDir(filepath.Join(server.Root, dir))
	server.Must(err)
	for _, entry := range entries {
		path := filepath.Join(server.Root, dir, entry.Name())
		content, err := os.ReadFile(path)
		server.Must(err)
		s[path] = string(content)
	}
}

// addRuntime adds what has run, as the runtime and the containers themselves tell it.
// An upgrade brings the system's pod, and ends the gateways.
func (s state) addRuntime(r *rig) {
	containers := r.containers()
	s["the users' pods have"] = fmt.Sprint(len(containers[ofUser]), " lines")
	for _, line := range slices.Concat(containers[ofUser], containers[ofSystem]) {
		s["the runtime's "+line] = "there"
	}
	s["the starts of containers"] = strings.Join(r.starts(), " ")
}

// changesIn lists what is gone or different now. A reply may gain members.
func (s state) changesIn(now state) (changes []string) {
	for _, place := range slices.Sorted(maps.Keys(s)) {
		if now[place] != s[place] {
			changes = append(changes, fmt.Sprintf("%s: was %s, is %s", place, s[place], now[place]))
		}
	}
	return changes
}

// settled returns the state once the agent has no more to do.
func (r *rig) settled(look func() state) state {
	r.Helper()
	last := look()
	r.Eventually("the state stays as it is", func() bool {
		earlier := last
		r.awaitListings()
		last = look()
		return maps.Equal(earlier, last)
	})
	return last
}

// expectUnchanged waits for the earlier state. What has restarted or run again can never return to it.
func (r *rig) expectUnchanged(when string, earlier state, look func() state) {
	r.Helper()
	var changes []string
	defer func() {
		if len(changes) > 0 {
			r.Logf("changed %s:\n%s", when, strings.Join(changes, "\n"))
		}
	}()
	r.Eventually("all is as it was "+when, func() bool {
		r.awaitListings()
		changes = earlier.changesIn(look())
		return len(changes) == 0
	})
}
