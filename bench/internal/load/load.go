// Package load finds how many requests a server on loopback answers, and has
// an empty server to compare with.
package load

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

// replyLimit is how long after the end of the load a reply may still come.
const replyLimit = 10 * time.Second

// Outcome counts only 200s in its rate. Anything else is an error.
type Outcome struct {
	PerSecond float64
	Errors    int
	AnError   error
}

// Apply asks for the paths in turn, on each connection as fast as it is answered.
// It does without http.Client, whose cost on the same cores would hide the server's.
func Apply(ctx context.Context, host string, paths []string, connections int, length time.Duration) (total Outcome) {
	var requests [][]byte
	for _, path := range paths {
		requests = append(requests, fmt.Appendf(nil, "GET %s HTTP/1.1\r\nHost: %s\r\n\r\n", path, host))
	}
	began := time.Now()
	callers := make([]caller, connections)
	var running sync.WaitGroup
	for i := range callers {
		running.Go(func() { callers[i].call(ctx, host, requests, i, began.Add(length)) })
	}
	running.Wait()
	seconds := time.Since(began).Seconds()
	for _, c := range callers {
		total.PerSecond += float64(c.answered) / seconds
		total.Errors += c.failed
		total.AnError = cmp.Or(total.AnError, c.lastError)
	}
	return total
}

type caller struct {
	answered, failed int
	lastError        error
}

// call makes a new connection after each error, and at least one request on each.
func (c *caller) call(ctx context.Context, host string, requests [][]byte, offset int, end time.Time) {
	for more := true; more; more = ctx.Err() == nil && time.Now().Before(end) {
		if err := c.converse(ctx, host, requests, offset, end); err != nil {
			c.failed, c.lastError = c.failed+1, err
		}
	}
}

func (c *caller) converse(ctx context.Context, host string, requests [][]byte, offset int, end time.Time) error {
	connection, err := new(net.Dialer).DialContext(ctx, "tcp", host)
	if err != nil {
		return err
	}
	defer connection.Close()
	if err := connection.SetDeadline(end.Add(replyLimit)); err != nil {
		return err
	}
	replies := bufio.NewReader(connection)
	for more := true; more; more = ctx.Err() == nil && time.Now().Before(end) {
		if _, err := connection.Write(requests[(offset+c.answered)%len(requests)]); err != nil {
			return err
		}
		if err := readReply(replies); err != nil {
			return err
		}
		c.answered++
	}
	return nil
}

func readReply(replies *bufio.Reader) error {
	reply, err := http.ReadResponse(replies, nil)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("the answer was %s", reply.Status)
	}
	_, err = io.Copy(io.Discard, reply.Body)
	return err
}
