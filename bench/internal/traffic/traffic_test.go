package traffic

import (
	"context"
	"net"
	"net/netip"
	"testing"
	"time"
)

func TestOnlyAnsweredTrafficCounts(t *testing.T) {
	for name, measure := range map[string]func(context.Context, netip.AddrPort, time.Duration) (float64, error){
		"connections": Host.ConnectionRate, "throughput": Host.Throughput,
	} {
		for _, answers := range []bool{true, false} {
			listener, err := net.Listen("tcp4", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { listener.Close() })
			go func() {
				for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
					if answers {
						answer(conn)
					}
					conn.Close()
				}
			}()
			rate, err := measure(t.Context(), listener.Addr().(*net.TCPAddr).AddrPort(), time.Millisecond)
			if (err == nil) != answers || (rate > 0) != answers {
				t.Errorf("%s to a server that answers (%t): %g, %v", name, answers, rate, err)
			}
		}
	}
}
