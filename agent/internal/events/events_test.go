package events

import (
	"flag"
	"strconv"
	"strings"
	"testing"

	"podagent/agent/container"
	"podagent/agent/internal/reason"
)

func TestRecorderIsBoundedAndCountsRepeats(t *testing.T) {
	if err := flag.Set("logtostderr", "true"); err != nil {
		t.Fatal(err)
	}
	recorder := NewRecorder("box", func() {})
	subject := recorder.Pod(container.PodIdentity{UID: "1", Namespace: "shop", Name: "web"}).Container("c")
	for i := range capacity + 10 {
		recorder.Node().Normalf("Numbered", "%d", i)
		subject.Warningf("Repeated", "%s", strings.Repeat("x", 2*longestMessage))
	}
	list := recorder.List()
	if len(list) != capacity || list[0].Message != strconv.Itoa(11) || list[0].InvolvedObject.Kind != "Node" {
		t.Fatalf("%d events, the first %+v", len(list), list[0])
	}
	last := list[capacity-1]
	if last.Count != capacity+10 || last.Namespace != "shop" || last.InvolvedObject.FieldPath != "spec.containers{c}" || len(last.Message) != longestMessage+3 {
		t.Errorf("the repeated event: %+v", last)
	}
}

func TestEventHasItsReleasedName(t *testing.T) {
	if err := flag.Set("logtostderr", "true"); err != nil {
		t.Fatal(err)
	}
	notified := 0
	recorder := NewRecorder("box", func() { notified++ })
	recorder.Node().Warningf(reason.CrashLoopBackOff, "restarting")
	if list := recorder.List(); len(list) != 1 || list[0].Reason != "BackOff" || notified != 1 {
		t.Errorf("%d notifications of %+v", notified, list)
	}
}
