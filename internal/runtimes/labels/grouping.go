package labels

import (
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/internal/runtimes/capabilities"
)

// Grouping sorts sandboxes and containers by owner and pod. The zero value is empty.
type Grouping struct {
	Pods     []container.Pod
	position map[ownedUID]int
}

type ownedUID struct {
	owner string
	uid   types.UID
}

// Add files one sandbox or container.
func (g *Grouping) Add(who Identity, summary container.Summary) {
	if g.position == nil {
		g.position = map[ownedUID]int{}
	}
	key := ownedUID{who.Owner, who.Pod.UID}
	if _, seen := g.position[key]; !seen {
		g.position[key] = len(g.Pods)
		g.Pods = append(g.Pods, container.Pod{PodIdentity: who.Pod})
	}
	if pod := &g.Pods[g.position[key]]; who.Role == RoleSandbox {
		pod.Sandboxes = append(pod.Sandboxes, summary)
	} else {
		pod.Containers = append(pod.Containers, summary)
	}
}

// Owned returns Pods with their owners.
func (g *Grouping) Owned() []capabilities.OwnedPod {
	owned := make([]capabilities.OwnedPod, len(g.Pods))
	for key, at := range g.position {
		owned[at] = capabilities.OwnedPod{Owner: key.owner, Pod: g.Pods[at]}
	}
	return owned
}
