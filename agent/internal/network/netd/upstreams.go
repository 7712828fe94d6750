package netd

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"
)

const (
	// patience is how long a server may be silent before the next is asked as well.
	patience = 400 * time.Millisecond
	// forwardTimeout ends before the five seconds that clients wait.
	forwardTimeout = 4 * time.Second
	// detourLife is how long the host's order is set aside. Its first server may know names that the others do not.
	detourLife = 30 * time.Second
)

// upstreams are the host's name servers.
type upstreams struct {
	servers []netip.AddrPort
	detour  atomic.Pointer[detour]
}

// detour names the server to ask first.
type detour struct {
	index int
	until time.Time
}

// ask returns nil if no server answers.
func (u *upstreams) ask(over transport, query *dns.Msg) (refusal *dns.Msg) {
	ctx, cancel := context.WithTimeout(context.Background(), forwardTimeout)
	defer cancel()
	first := 0
	if d := u.detour.Load(); d != nil && time.Now().Before(d.until) {
		first = d.index
	}
	type result struct {
		index int
		reply *dns.Msg
	}
	results := make(chan result, len(u.servers))
	for asked, failed := 0, 0; failed < len(u.servers); {
		var impatient <-chan time.Time
		if asked < len(u.servers) {
			index, own := (first+asked)%len(u.servers), query.Copy()
			go func() {
				reply, _ := exchange(ctx, over, u.servers[index], own)
				results <- result{index, reply}
			}()
			asked++
			impatient = time.After(patience)
		}
		select {
		case <-impatient:
		case r := <-results:
			switch {
			case r.reply == nil:
				failed++
			case r.reply.Rcode == dns.RcodeRefused || r.reply.Rcode == dns.RcodeNotImplemented:
				refusal = r.reply
				failed++
			default:
				if r.reply.Rcode == dns.RcodeServerFailure {
					// The client's retry goes to the next. To ask that now would multiply the queries of a loop.
					r.index = (r.index + 1) % len(u.servers)
				}
				if r.index != first {
					u.detour.Store(&detour{r.index, time.Now().Add(detourLife)})
				}
				return r.reply
			}
		}
	}
	return refusal
}

// exchange asks from a new socket, and so from a port that is hard to guess. Unlike the
// library's client, it ends with its context and passes over a reply to another question.
func exchange(ctx context.Context, over transport, server netip.AddrPort, query *dns.Msg) (*dns.Msg, error) {
	conn, err := new(net.Dialer).DialContext(ctx, string(over), server.String())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	stream := dns.Conn{Conn: conn, UDPSize: dns.DefaultMsgSize}
	if err := stream.WriteMsg(query); err != nil {
		return nil, err
	}
	for {
		reply, err := stream.ReadMsg()
		switch {
		case reply == nil:
			return nil, err
		case !answers(reply, query):
		case err == nil:
			return reply, nil
		case reply.Truncated:
			// Some servers cut in the middle of a record.
			return &dns.Msg{MsgHdr: reply.MsgHdr}, nil
		default:
			return nil, err
		}
	}
}

func answers(reply, query *dns.Msg) bool {
	if !reply.Response || reply.Id != query.Id {
		return false
	}
	if len(reply.Question) == 0 {
		// A refusal need not repeat the question.
		return reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError
	}
	return reply.Question[0].Qtype == query.Question[0].Qtype && strings.EqualFold(reply.Question[0].Name, query.Question[0].Name)
}
