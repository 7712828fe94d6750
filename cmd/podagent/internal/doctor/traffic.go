package doctor

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"
)

// Traffic tries connections on a short-lived pod network in the caller's
// network namespace. Nothing of it is left, even if ctx ends.
type Traffic struct {
	// Avoid holds subnets that are spoken for.
	Avoid []netip.Prefix
	// Patience is how long one connection may take.
	Patience time.Duration
}

// Check needs what podnet.Rehearse does.
func (t Traffic) Check(ctx context.Context) (findings []Finding) {
	network := &scratchNetwork{}
	defer func() {
		if err := network.close(); err != nil {
			findings = append(findings, Finding{Warning, "cannot remove the test's network: " + err.Error(), "run this again, which removes it"})
		}
	}()
	err := network.open(ctx, t.Avoid)
	if err == nil {
		if err := network.firewallErr; err != nil {
			findings = append(findings, Finding{Verdict: Warning, Text: err.Error()})
		}
		findings = append(findings, t.try(ctx, network)...)
	}
	switch {
	case ctx.Err() != nil:
		return []Finding{{Failure, "interrupted", "run this again"}}
	case errors.Is(err, errBusy):
		return []Finding{{Warning, "not checked: " + err.Error(), "run this again once that has ended"}}
	case errors.Is(err, errDiverted):
		return []Finding{{Failure, err.Error(), "`ip rule` lists the rules: have the pods' subnet looked up in the table main first"}}
	case err != nil:
		return []Finding{{Verdict: Failure, Text: err.Error()}}
	}
	return findings
}

// try gives one finding for each cause.
func (t Traffic) try(ctx context.Context, network *scratchNetwork) (findings []Finding) {
	trace, err := startTrace(network.subnet.Prefix)
	if err == nil {
		network.undo = append(network.undo, trace.close)
	}
	var causes []Finding
	failed := map[Finding][]string{}
	for _, probe := range network.probes {
		err := probe.run(ctx, t.Patience)
		// This also forgets the drops of a connection that worked in the end.
		drop, found := trace.firstDrop()
		if err == nil {
			continue
		}
		cause := unexplained(err)
		if found {
			cause = drop.explain()
		}
		if !slices.Contains(causes, cause) {
			causes = append(causes, cause)
		}
		failed[cause] = append(failed[cause], probe.name)
	}
	for _, cause := range causes {
		findings = append(findings, Finding{Failure, fmt.Sprintf("no connection from %s: %s", strings.Join(failed[cause], ", "), cause.Text), cause.Fix})
	}
	if findings == nil {
		return []Finding{Passed("a test pod reached a pod, a cluster IP and the DNS port, and the host a published port")}
	}
	return findings
}

// unexplained is for a failure that the trace did not see, which covers only nftables.
func unexplained(err error) Finding {
	text := err.Error()
	if legacy, _ := os.ReadFile("/proc/thread-self/net/ip_tables_names"); len(legacy) > 0 {
		return Finding{Text: text + "; iptables-legacy is in use, and may be dropping it", Fix: "find the rule with `iptables-legacy-save -c`, and " + admitLinks}
	}
	return Finding{Text: text, Fix: "look for a filter outside nftables, such as one of tc or BPF, and " + admitLinks}
}
