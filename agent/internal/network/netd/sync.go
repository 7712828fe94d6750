package netd

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	"github.com/miekg/dns"
)

const (
	syncTimeout = time.Second
	// staleSerial is the zone's serial while the file cannot be used.
	staleSerial = 0
)

// Sync returns nil once the server is up and has taken in the file as it is now. Only a query
// makes it look, so after a change of Listen, ask at the old address before the new one.
func Sync(ctx context.Context, listen netip.AddrPort) error {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	reply, err := exchange(ctx, udp, listen, new(dns.Msg).SetQuestion(domain, dns.TypeSOA))
	if err != nil {
		return fmt.Errorf("the DNS server at %s does not answer: %w", listen, err)
	}
	for _, record := range reply.Answer {
		if soa, ok := record.(*dns.SOA); ok && soa.Mbox == mailbox {
			if soa.Serial == staleSerial {
				return fmt.Errorf("the DNS server at %s cannot read its configuration, and goes by an earlier one", listen)
			}
			return nil
		}
	}
	return fmt.Errorf("another DNS server answers at %s", listen)
}
