package controllers

import (
	"fmt"
	"testing"

	"podagent/registry"
)

func TestReplicate(t *testing.T) {
	play(t, map[string]scene{
		"what counts": {func(w *world) {
			w.controller(5)
			w.pod("mine", "a", own, unready)
			w.pod("bare", "a")
			w.pod("bare-over", "a", failed)
			w.pod("bare-elsewhere", "a", elsewhere)
			w.pod("set-aside", "a", own, relabelled)
			w.pod("another's", "a", func(p *registry.Pod) { p.Controller = "gone" })
		}, do("create 3", "orphan another's")},
		"every label of the selector must match": {func(w *world) {
			w.controller(1).Spec.Selector["tier"] = "front"
			w.pod("1", "a")
			w.pod("2", "a", relabelled, func(p *registry.Pod) { p.Object.Labels["tier"] = "front" })
		}, do("create 1")},
		"a burst is bounded": {func(w *world) { w.controller(1e9) }, do("create 64")},
		"the order of removal": {func(w *world) {
			w.controller(0)
			w.silence("c")
			w.pod("pending", "", own)
			w.pod("silent", "c", own)
			w.pod("unready", "b", own, unready)
			w.pod("oldest", "a", own)
			w.pod("crowded", "a", own)
			w.pod("newest", "b", own)
		}, do("remove pending", "remove silent", "remove unready", "remove crowded", "remove newest", "remove oldest")},
		"a bare pod is never surplus": {func(w *world) {
			w.controller(1)
			w.pod("mine", "a", own)
			w.pod("bare-1", "b")
			w.pod("bare-2", "b")
		}, do("remove mine")},
		"a pending orphan gets no machine": {func(w *world) { w.pod("p", "", own) }, do("orphan p")},
		"an ended pod goes before its replacement comes": {func(w *world) {
			w.controller(1)
			w.pod("p", "a", own, failed)
		}, do("ended p")},
		"silence within the grace period": {func(w *world) {
			w.controller(1)
			w.silence("a")
			w.pod("p", "a", own)
		}, nil},
		"lost pods are replaced first": {func(w *world) {
			w.controller(2)
			w.lose("a")
			w.pod("old", "a", own)
			w.pod("bare", "a")
		}, do("create 2")},
		"a lost pod stays while its replacement waits": {func(w *world) {
			w.controller(2)
			w.lose("a")
			w.pod("old-1", "a", own)
			w.pod("old-2", "a", own)
			w.pod("new-1", "b", own)
			w.pod("new-2", "", own)
		}, do("remove old-2", "new-2 on c")},
		"a lost pod stays while its replacement is not ready": {func(w *world) {
			w.controller(1)
			w.lose("a")
			w.pod("old", "a", own)
			w.pod("new", "b", own, unready)
		}, nil},
		"a lost bare pod stays": {func(w *world) {
			w.controller(1)
			w.lose("a")
			w.pod("bare", "a")
			w.pod("new", "b", own)
		}, nil},
		"the machine returns": {func(w *world) {
			w.controller(1)
			w.pod("old", "a", own, unready)
			w.pod("new", "", own)
		}, do("remove new")},
		"a template pinned to the lost machine": {func(w *world) {
			w.controller(1).Spec.Template.Spec.NodeName = "a"
			w.lose("a")
			w.pod("p", "a", own)
		}, nil},
	})
}

func TestPendingPodsHoldAControllerBack(t *testing.T) {
	w := newWorld()
	w.controller(1e9)
	for i := range maxWaiting - 1 {
		w.pod(fmt.Sprint(i), "", own)
	}
	if adjustments, _ := replicate(w.view); len(adjustments) != 1 || adjustments[0].create != 1 {
		t.Errorf("adjustments are %+v, want one create", adjustments)
	}
}
