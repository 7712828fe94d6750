// Package doctor checks whether a machine can run the agent, and says what to
// fix. No check leaves a change behind.
package doctor

import (
	"fmt"
	"io"

	"podagent/internal/common/safetext"
)

// Verdict is how a check came out.
type Verdict string

// The verdicts. With a Warning the agent runs, but something will not work.
const (
	OK      Verdict = "ok"
	Warning Verdict = "warn"
	Failure Verdict = "FAIL"
)

// Finding is one result of a check.
type Finding struct {
	Verdict Verdict
	Text    string
	// Fix is empty if Text says what to do, or nothing is wrong.
	Fix string
}

// Passed returns a finding that all is well.
func Passed(format string, args ...any) Finding {
	return Finding{Verdict: OK, Text: fmt.Sprintf(format, args...)}
}

// Report prints findings as they come.
type Report struct {
	Out                io.Writer
	failures, warnings int
}

// Add prints the findings of a check.
func (r *Report) Add(check string, findings ...Finding) {
	for _, finding := range findings {
		_, _ = fmt.Fprintf(r.Out, "%-5s %-14s %s\n", finding.Verdict, check, safetext.Line(finding.Text))
		if finding.Fix != "" {
			_, _ = fmt.Fprintf(r.Out, "%-20s fix: %s\n", "", safetext.Line(finding.Fix))
		}
		switch finding.Verdict {
		case Failure:
			r.failures++
		case Warning:
			r.warnings++
		}
	}
}

// Conclude prints the sum, and reports whether no check has failed.
func (r *Report) Conclude() bool {
	_, _ = fmt.Fprintf(r.Out, "\nFailures: %d. Warnings: %d.\n", r.failures, r.warnings)
	return r.failures == 0
}
