package container

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// PodStatus is the full state of a pod's sandboxes and containers, in no
// particular order.
type PodStatus struct {
	Sandboxes  []SandboxStatus
	Containers []Status
}

// Cache remembers what a Runtime holds, and asks again only for what changed.
// It is safe for concurrent use, and holds no lock while the runtime works.
type Cache struct {
	runtime Runtime

	mu sync.Mutex
	// tick orders reads and invalidations: clocks can tie, or jump.
	tick uint64
	pods map[types.UID]*cachedPod
}

type cachedPod struct {
	// listing is replaced, never changed.
	listing     listing
	listedAt    time.Time
	listed      uint64
	invalidated uint64
	// suspect has the tick at which each ID was last reported as changed.
	suspect map[ID]uint64
	details map[ID]detail
}

type listing map[ID]listed

type listed struct {
	state     State
	hindrance Hindrance
	sandbox   bool
}

// detail is one inspection. It holds while the listing says the same.
type detail struct {
	listed
	read        uint64
	ofSandbox   SandboxStatus
	ofContainer Status
}

// NewCache returns an empty cache over runtime.
func NewCache(runtime Runtime) *Cache {
	return &Cache{runtime: runtime, pods: map[types.UID]*cachedPod{}}
}

// Invalidate makes the next Get list the pod again, and inspect the given
// sandboxes or containers whatever the listing says of them.
func (c *Cache) Invalidate(uid types.UID, ids ...ID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	pod := c.pod(uid)
	pod.invalidated = c.nextTick()
	for _, id := range ids {
		pod.suspect[id] = pod.invalidated
	}
}

// InvalidateAll doubts everything, as after a gap in the events.
func (c *Cache) InvalidateAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.nextTick()
	for _, pod := range c.pods {
		pod.invalidated = now
		for id := range pod.listing {
			pod.suspect[id] = now
		}
	}
}

// Relist lists every pod in one call. It returns them, and the UIDs of those
// that differ from what the cache held. A failure changes nothing.
func (c *Cache) Relist(ctx context.Context) (pods []Pod, changed []types.UID, err error) {
	began, beganAt := c.begin()
	if pods, err = c.runtime.ListPods(ctx, ""); err != nil {
		return nil, nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	found := make(map[types.UID]listing, len(pods))
	for _, pod := range pods {
		found[pod.UID] = newListing(pod)
		c.pod(pod.UID)
	}
	for uid, pod := range c.pods {
		if pod.listed > began {
			continue
		}
		if pod.invalidated > pod.listed || !maps.Equal(pod.listing, found[uid]) {
			changed = append(changed, uid)
		}
		pod.listing, pod.listed, pod.listedAt = found[uid], began, beganAt
		if len(pod.listing) == 0 && pod.invalidated < began {
			delete(c.pods, uid)
		}
	}
	return pods, changed, nil
}

// Get returns a pod's status. It asks the runtime if the pod was invalidated,
// or was last listed before notBefore.
func (c *Cache) Get(ctx context.Context, uid types.UID, notBefore time.Time) (PodStatus, error) {
	current, err := c.list(ctx, uid, notBefore)
	if err != nil {
		return PodStatus{}, err
	}
	var status PodStatus
	for id, entry := range current {
		found, err := c.inspect(ctx, uid, id, entry)
		switch {
		case errors.Is(err, ErrNotFound):
			// Docker lists what it is still creating, so the next listing may look the same.
			c.Invalidate(uid)
		case err != nil:
			return PodStatus{}, err
		case entry.sandbox:
			status.Sandboxes = append(status.Sandboxes, found.ofSandbox)
		default:
			status.Containers = append(status.Containers, found.ofContainer)
		}
	}
	return status, nil
}

func (c *Cache) list(ctx context.Context, uid types.UID, notBefore time.Time) (listing, error) {
	c.mu.Lock()
	pod := c.pod(uid)
	current, fresh := pod.listing, pod.listed > pod.invalidated && !pod.listedAt.Before(notBefore)
	c.mu.Unlock()
	if fresh {
		return current, nil
	}

	began, beganAt := c.begin()
	pods, err := c.runtime.ListPods(ctx, uid)
	if err != nil {
		return nil, err
	}
	current = newListing(pods...)
	c.mu.Lock()
	defer c.mu.Unlock()
	if pod = c.pod(uid); pod.listed < began {
		pod.listing, pod.listed, pod.listedAt = current, began, beganAt
		maps.DeleteFunc(pod.details, func(id ID, _ detail) bool { return !current.has(id) })
		maps.DeleteFunc(pod.suspect, func(id ID, tick uint64) bool { return tick < began && !current.has(id) })
	}
	return current, nil
}

func (c *Cache) inspect(ctx context.Context, uid types.UID, id ID, entry listed) (detail, error) {
	c.mu.Lock()
	pod := c.pod(uid)
	known := pod.details[id]
	fresh := known.listed == entry && known.read > pod.suspect[id]
	found := detail{listed: entry, read: c.nextTick()}
	c.mu.Unlock()
	if fresh {
		return known, nil
	}

	var err error
	if entry.sandbox {
		found.ofSandbox, err = c.runtime.SandboxStatus(ctx, id)
	} else {
		found.ofContainer, err = c.runtime.ContainerStatus(ctx, id)
	}
	if err != nil {
		return detail{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if pod.details[id].read < found.read {
		pod.details[id] = found
	}
	return found, nil
}

func (c *Cache) begin() (uint64, time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.nextTick(), time.Now()
}

func (c *Cache) nextTick() uint64 {
	c.tick++
	return c.tick
}

func (c *Cache) pod(uid types.UID) *cachedPod {
	pod := c.pods[uid]
	if pod == nil {
		pod = &cachedPod{suspect: map[ID]uint64{}, details: map[ID]detail{}}
		c.pods[uid] = pod
	}
	return pod
}

func newListing(pods ...Pod) listing {
	all := listing{}
	for _, pod := range pods {
		for _, sandbox := range pod.Sandboxes {
			all[sandbox.ID] = listed{state: sandbox.State, hindrance: sandbox.Hindrance, sandbox: true}
		}
		for _, container := range pod.Containers {
			all[container.ID] = listed{state: container.State, hindrance: container.Hindrance}
		}
	}
	return all
}

func (l listing) has(id ID) bool {
	_, found := l[id]
	return found
}
