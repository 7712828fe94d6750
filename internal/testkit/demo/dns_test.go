package main

import (
	"context"
	"net"
	"slices"
	"strings"
	"testing"

	dns "golang.org/x/net/dns/dnsmessage"
)

// resolverOf asks a server on loopback, which has one record for each question that it knows.
func resolverOf(t *testing.T, zone map[string]dns.ResourceBody) *net.Resolver {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	go func() {
		datagram := make([]byte, maxDatagram)
		for {
			var message dns.Message
			length, sender, err := socket.ReadFrom(datagram)
			if err != nil || message.Unpack(datagram[:length]) != nil {
				return
			}
			question := message.Questions[0]
			message.Response, message.Authoritative = true, true
			if body, ok := zone[question.Type.String()+" "+question.Name.String()]; ok {
				message.Answers = []dns.Resource{{Header: dns.ResourceHeader{Name: question.Name, Class: question.Class}, Body: body}}
			}
			reply, _ := message.Pack()
			_, _ = socket.WriteTo(reply, sender)
		}
	}()
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp", socket.LocalAddr().String())
	}}
}

func TestRecords(t *testing.T) {
	db := dns.MustNewName("db.test.")
	resolver := resolverOf(t, map[string]dns.ResourceBody{
		"TypeA db.test.":                  &dns.AResource{A: [4]byte{192, 0, 2, 7}},
		"TypeCNAME alias.test.":           &dns.CNAMEResource{CNAME: db},
		"TypeSRV _sql._tcp.db.test.":      &dns.SRVResource{Target: db, Port: 5432},
		"TypePTR 7.2.0.192.in-addr.arpa.": &dns.PTRResource{PTR: db},
	})
	for question, want := range map[string]string{
		"A db.test.": "192.0.2.7", "CNAME alias.test.": "db.test.", "SRV _sql._tcp.db.test.": "db.test.:5432", "PTR 192.0.2.7": "db.test.",
	} {
		kind, name, _ := strings.Cut(question, " ")
		if got, err := records(t.Context(), resolver, kind, name); err != nil || !slices.Equal(got, []string{want}) {
			t.Errorf("%s: got %q, %v; want %q", question, got, err, want)
		}
	}
	if got, err := records(t.Context(), resolver, "AAAA", "db.test."); err == nil || !strings.Contains(err.Error(), "no such host") {
		t.Errorf("got %q, %v for a record that is missing", got, err)
	}
}
