package netd

import (
	"slices"

	"github.com/miekg/dns"
)

const (
	headerSize = 12
	// largestDatagram is a size that needs no fragments on any usual path.
	largestDatagram = 1232
	mostAliases     = 8
)

// respond returns nil for what is not a query.
func (s *server) respond(over transport, packed []byte) []byte {
	s.worked()
	query := new(dns.Msg)
	err := query.Unpack(packed)
	if len(packed) < headerSize || query.Response {
		return nil
	}
	reply := new(dns.Msg).SetReply(query)
	reply.RecursionAvailable = true
	edns := query.IsEdns0()
	switch {
	case query.Opcode != dns.OpcodeQuery:
		reply.Rcode = dns.RcodeNotImplemented
	case err != nil || len(query.Question) != 1:
		reply.Rcode = dns.RcodeFormatError
	case edns != nil && edns.Version() != 0:
		reply.Rcode = dns.RcodeBadVers
	case query.Question[0].Qclass != dns.ClassINET, query.Question[0].Qtype == dns.TypeAXFR, query.Question[0].Qtype == dns.TypeIXFR:
		reply.Rcode = dns.RcodeRefused
	default:
		s.resolve(over, query, reply)
	}
	if edns != nil {
		reply.SetEdns0(largestDatagram, edns.Do())
	}
	if over == tcp {
		reply.Truncate(dns.MaxMsgSize)
	} else {
		reply.Truncate(int(datagramSize(query)))
	}
	if packed, err = reply.Pack(); err != nil {
		packed, _ = new(dns.Msg).SetRcode(query, dns.RcodeServerFailure).Pack()
	}
	return packed
}

func datagramSize(query *dns.Msg) uint16 {
	if edns := query.IsEdns0(); edns != nil {
		return min(max(edns.UDPSize(), dns.MinMsgSize), largestDatagram)
	}
	return dns.MinMsgSize
}

// resolve follows aliases through the zone, and upstream once they leave it.
func (s *server) resolve(over transport, query, reply *dns.Msg) {
	now, current := s.refresh()
	name, kind := query.Question[0].Name, query.Question[0].Qtype
	for range mostAliases + 1 {
		apex, ours := now.zone.authority(name)
		if !ours {
			s.forward(now.upstreams, over, name, query, reply)
			return
		}
		reply.Authoritative = true
		records, exists := now.zone.find(name, kind)
		if kind == dns.TypeSOA && dns.CanonicalName(name) == domain {
			records = []dns.RR{now.zone.soa(name, current)}
		}
		if len(records) == 0 {
			if reply.Ns = []dns.RR{now.zone.soa(apex, current)}; !exists {
				reply.Rcode = dns.RcodeNameError
			}
			return
		}
		reply.Answer = append(reply.Answer, records...)
		alias, isAlias := records[0].(*dns.CNAME)
		if !isAlias || kind == dns.TypeCNAME || kind == dns.TypeANY {
			reply.Extra = now.zone.targets(records)
			return
		}
		name = alias.Target
	}
	reply.Answer, reply.Rcode = nil, dns.RcodeServerFailure
}

// forward adds to the reply what the host's servers say of name.
func (s *server) forward(to *upstreams, over transport, name string, query, reply *dns.Msg) {
	reply.Rcode = dns.RcodeServerFailure
	if !s.forwards.take() {
		return
	}
	defer s.forwards.free()
	own := new(dns.Msg).SetQuestion(name, query.Question[0].Qtype)
	own.CheckingDisabled, own.AuthenticatedData = query.CheckingDisabled, query.AuthenticatedData
	if edns := query.IsEdns0(); edns != nil {
		own.SetEdns0(datagramSize(query), edns.Do())
	}
	found := to.ask(over, own)
	if found == nil {
		return
	}
	reply.Rcode, reply.Truncated = found.Rcode, found.Truncated
	reply.AuthenticatedData = found.AuthenticatedData && len(reply.Answer) == 0
	reply.Answer, reply.Ns = append(reply.Answer, found.Answer...), found.Ns
	reply.Extra = slices.DeleteFunc(found.Extra, func(record dns.RR) bool { return record.Header().Rrtype == dns.TypeOPT })
}
