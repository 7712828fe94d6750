package reason

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestManualListsEachCauseOnceWithItsAliases(t *testing.T) {
	page, pageErr := os.ReadFile("../../../docs/reasons.md")
	reasons, reasonsErr := os.ReadFile("reason.go")
	stops, stopsErr := os.ReadFile("../pod/plan/cause.go")
	if err := errors.Join(pageErr, reasonsErr, stopsErr); err != nil {
		t.Fatal(err)
	}
	rows := map[Reason]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(.*?)` \\|.*").FindAllStringSubmatch(string(page), -1) {
		for name := range strings.SplitSeq(row[1], "`, `") {
			if rows[Reason(name)] != "" {
				t.Errorf("docs/reasons.md lists %s twice", name)
			}
			rows[Reason(name)] = row[0]
		}
	}
	for _, match := range regexp.MustCompile(`(?:Reason|Cause) += "(\w+)"`).FindAllStringSubmatch(string(reasons)+string(stops), -1) {
		cause := Reason(match[1])
		for place := range aliases {
			if shown := cause.In(place); !strings.Contains(rows[cause], "`"+string(shown)+"`") {
				t.Errorf("docs/reasons.md has no row of %s that gives the name %s", cause, shown)
			}
		}
		delete(rows, cause)
	}
	for name := range rows {
		t.Errorf("docs/reasons.md lists %s, which the agent does not have", name)
	}
}

// Clients match on the names in released.txt. A release adds to the file, and nothing is taken out.
func TestReleasedNamesStay(t *testing.T) {
	released, releasedErr := os.ReadFile("testdata/released.txt")
	reasons, reasonsErr := os.ReadFile("reason.go")
	stops, stopsErr := os.ReadFile("../pod/plan/cause.go")
	if err := errors.Join(releasedErr, reasonsErr, stopsErr); err != nil {
		t.Fatal(err)
	}
	for name := range strings.FieldsSeq(string(released)) {
		if !strings.Contains(string(reasons)+string(stops), `"`+name+`"`) {
			t.Errorf("no cause has the released name %s", name)
		}
	}
	for _, test := range []struct {
		cause            Reason
		place            Place
		there, elsewhere Reason
	}{
		{CrashLoopBackOff, Events, "BackOff", "CrashLoopBackOff"},
		{PostStartHookFailed, Events, "FailedPostStartHook", "PostStartHookFailed"},
		{StartupProbeFailing, Events, "Unhealthy", "StartupProbeFailing"},
		{ReadinessProbeFailing, Events, "Unhealthy", "ReadinessProbeFailing"},
		{StateUnreadable, ServiceState, "StateDamaged", "StateUnreadable"},
		{StateUnsaved, ServiceState, "StateNotSaved", "StateUnsaved"},
		{StatusUnknown, JobStatus, "PodStatusUnknown", "StatusUnknown"},
		{Preparing, Preflight, "Updating", "Preparing"},
	} {
		if got := test.cause.In(test.place); got != test.there || test.cause != test.elsewhere {
			t.Errorf("%s is also shown as %s; it was released as %s and %s", test.cause, got, test.elsewhere, test.there)
		}
	}
}
