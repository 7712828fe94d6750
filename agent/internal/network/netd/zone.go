package netd

import (
	"cmp"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/miekg/dns"
)

const (
	domain     = "cluster.local."
	podDomain  = "pod." + domain
	nameServer = "ns.dns." + domain
	mailbox    = "podagent." + domain
	reverse4   = "in-addr.arpa."
	reverse6   = "ip6.arpa."
	// specification is the version of Kubernetes' DNS specification that the zone follows.
	specification = "1.1.0"
	ttl           = 5
)

// zone is what the server answers by itself. It does not change.
type zone struct {
	// names is by lower-case name. One that only has others below it is there with no records.
	names  map[string][]dns.RR
	subnet netip.Prefix
	serial uint32
}

func header(name string, kind uint16) dns.RR_Header {
	return dns.RR_Header{Name: name, Rrtype: kind, Class: dns.ClassINET, Ttl: ttl}
}

func newZone(c Config) *zone {
	z := &zone{names: map[string][]dns.RR{podDomain: nil, "svc." + domain: nil}, subnet: c.Subnet, serial: max(uint32(time.Now().Unix()), staleSerial+1)}
	z.add(&dns.NS{Hdr: header(domain, dns.TypeNS), Ns: nameServer})
	z.add(&dns.TXT{Hdr: header("dns-version."+domain, dns.TypeTXT), Txt: []string{specification}})
	z.addHost(nameServer, c.Listen.Addr())
	for _, service := range c.Services {
		z.addService(service)
	}
	for name, records := range z.names {
		if len(records) > 1 {
			z.names[name] = dns.Dedup(records, nil)
		}
	}
	return z
}

var dashes = strings.NewReplacer(".", "-", ":", "-")

func (z *zone) addService(service Service) {
	name := dns.CanonicalName(service.Name + "." + service.Namespace + ".svc." + domain)
	if service.ExternalName != "" {
		z.add(&dns.CNAME{Hdr: header(name, dns.TypeCNAME), Target: dns.Fqdn(service.ExternalName)})
		return
	}
	headless := !service.ClusterIP.IsValid()
	if !headless {
		z.addHost(name, service.ClusterIP)
		z.addPorts(name, name, service.Ports)
	}
	for _, member := range service.Members {
		if !member.Address.IsValid() {
			continue
		}
		own := strings.ToLower(cmp.Or(member.Hostname, dashes.Replace(member.Address.String()))) + "." + name
		z.addHost(own, member.Address)
		if headless {
			z.add(addressRecord(name, member.Address))
			z.addPorts(name, own, member.Ports)
		}
	}
}

func (z *zone) addHost(name string, address netip.Addr) {
	z.add(addressRecord(name, address))
	if reverse, err := dns.ReverseAddr(address.String()); err == nil {
		z.add(&dns.PTR{Hdr: header(reverse, dns.TypePTR), Ptr: name})
	}
}

func (z *zone) addPorts(service, target string, ports []NamedPort) {
	add := func(name string, port uint16) {
		z.add(&dns.SRV{Hdr: header(name, dns.TypeSRV), Weight: 100, Port: port, Target: target})
	}
	// Clustered programs find their peers by SRV records at the Service's own name, which CoreDNS has.
	if len(ports) == 0 {
		add(service, 0)
	}
	for _, port := range ports {
		add(service, port.Port)
		if port.Name != "" {
			add(strings.ToLower("_"+port.Name+"._"+string(port.Protocol)+".")+service, port.Port)
		}
	}
}

func addressRecord(name string, address netip.Addr) dns.RR {
	if address = address.Unmap(); address.Is4() {
		return &dns.A{Hdr: header(name, dns.TypeA), A: address.AsSlice()}
	}
	return &dns.AAAA{Hdr: header(name, dns.TypeAAAA), AAAA: address.AsSlice()}
}

func (z *zone) add(record dns.RR) {
	name := record.Header().Name
	z.names[name] = append(z.names[name], record)
	for {
		_, name, _ = strings.Cut(name, ".")
		if _, known := z.names[name]; known || name == "" {
			return
		}
		z.names[name] = nil
	}
}

// authority reports whether a name must not be passed on, and the owner of the SOA that denies it.
func (z *zone) authority(name string) (apex string, ours bool) {
	name = dns.CanonicalName(name)
	// Neither suffix need be at the end: a client may have appended a search domain.
	if at := strings.LastIndex("."+name, "."+domain); at >= 0 {
		return name[at:], true
	}
	if octets, _, found := strings.Cut(name, "."+reverse4); found {
		block := reversed(octets)
		inside := block.Bits() >= z.subnet.Bits() && z.subnet.Contains(block.Addr())
		return name[len(octets)+1:], inside || len(z.names[name]) > 0
	}
	return reverse6, len(z.names[name]) > 0
}

// reversed returns the addresses that labels under in-addr.arpa stand for, as far as they are octets.
func reversed(labels string) netip.Prefix {
	var octets [4]byte
	count := 0
	for _, label := range slices.Backward(strings.Split(labels, ".")) {
		octet, err := strconv.ParseUint(label, 10, 8)
		if err != nil || count == len(octets) {
			break
		}
		octets[count] = byte(octet)
		count++
	}
	return netip.PrefixFrom(netip.AddrFrom4(octets), 8*count)
}

// find returns records of that kind or an alias, in a random order and with the name as it was spelled.
func (z *zone) find(name string, kind uint16) (found []dns.RR, exists bool) {
	lower := dns.CanonicalName(name)
	records, exists := z.names[lower]
	if labels, isPod := strings.CutSuffix(lower, "."+podDomain); isPod {
		records, exists = podRecords(labels)
	}
	for _, record := range records {
		if has := record.Header().Rrtype; has == kind || has == dns.TypeCNAME || kind == dns.TypeANY {
			record = dns.Copy(record)
			record.Header().Name = name
			found = append(found, record)
		}
	}
	rand.Shuffle(len(found), func(i, j int) { found[i], found[j] = found[j], found[i] })
	return found, exists
}

// podRecords takes "<namespace>" or "<dashed address>.<namespace>". No such pod need exist.
func podRecords(labels string) (records []dns.RR, exists bool) {
	dashed, namespace, hasAddress := strings.Cut(labels, ".")
	if !hasAddress {
		return nil, true
	}
	address, err := netip.ParseAddr(strings.ReplaceAll(dashed, "-", "."))
	if err != nil || !address.Is4() || strings.Contains(namespace, ".") {
		return nil, false
	}
	return []dns.RR{addressRecord("", address)}, true
}

// targets returns the addresses of the hosts that SRV records name.
func (z *zone) targets(records []dns.RR) (addresses []dns.RR) {
	seen := map[string]bool{}
	for _, record := range records {
		if srv, ok := record.(*dns.SRV); ok && !seen[srv.Target] {
			seen[srv.Target] = true
			for _, kind := range []uint16{dns.TypeA, dns.TypeAAAA} {
				found, _ := z.find(srv.Target, kind)
				addresses = append(addresses, found...)
			}
		}
	}
	return addresses
}

func (z *zone) soa(apex string, current bool) dns.RR {
	soa := &dns.SOA{Hdr: header(apex, dns.TypeSOA), Ns: nameServer, Mbox: mailbox, Serial: staleSerial, Refresh: 7200, Retry: 1800, Expire: 86400, Minttl: ttl}
	if current {
		soa.Serial = z.serial
	}
	return soa
}
