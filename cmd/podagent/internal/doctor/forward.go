package doctor

import (
	"context"
	"os/exec"
	"strings"
)

// Forwarding warns if the firewall keeps other machines from the host ports of
// a CNI network. The firewall plugin lets only replies in.
func Forwarding(ctx context.Context) []Finding {
	rules, err := exec.CommandContext(ctx, "iptables", "--wait", "--list-rules").Output()
	if err != nil {
		return []Finding{{Warning, "not checked: iptables cannot list the rules that host ports pass: " + err.Error(), "install iptables, and run this as root"}}
	}
	return forwarding(string(rules))
}

func forwarding(rules string) []Finding {
	drops := false
	for rule := range strings.Lines(rules) {
		rule = strings.TrimSpace(rule)
		if strings.Contains(rule, "DNAT") && strings.HasSuffix(rule, "-j ACCEPT") {
			return nil
		}
		drops = drops || rule == "-P FORWARD DROP"
	}
	if !drops {
		return nil
	}
	return []Finding{{Warning, "the FORWARD chain drops by default, as Docker and ufw leave it, so other machines may not reach host ports and node ports",
		"to let them in, run this at each boot: iptables -A FORWARD -o cni0 -m conntrack --ctstate DNAT -j ACCEPT"}}
}
