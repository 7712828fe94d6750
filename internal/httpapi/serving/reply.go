package serving

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"
)

// PlainText is the content type of logs and of commands' output.
const PlainText = "text/plain; charset=utf-8"

// Reply records the status, and gives each write a deadline of its own, so
// that a long reply is cut only when the client stops reading.
type Reply struct {
	http.ResponseWriter
	// WriteTimeout is zero for none.
	WriteTimeout time.Duration
	// Status is zero until the reply has begun.
	Status int
}

// NewReply sets the headers of every reply. Replies hold other people's text,
// which no browser may run or keep.
func NewReply(w http.ResponseWriter, writeTimeout time.Duration) *Reply {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
	w.Header().Set("Cache-Control", "no-store")
	return &Reply{ResponseWriter: w, WriteTimeout: writeTimeout}
}

// WriteHeader adds the challenge that a 401 must carry.
func (r *Reply) WriteHeader(status int) {
	if status == http.StatusUnauthorized {
		r.Header().Set("WWW-Authenticate", "Bearer")
	}
	r.Status = status
	r.ResponseWriter.WriteHeader(status)
}

func (r *Reply) Write(p []byte) (int, error) {
	r.Status = cmp.Or(r.Status, http.StatusOK)
	r.RenewDeadline()
	return r.ResponseWriter.Write(p)
}

// FlushError is what http.ResponseController calls.
func (r *Reply) FlushError() error {
	r.RenewDeadline()
	return http.NewResponseController(r.ResponseWriter).Flush()
}

// Flush is for libraries that ask for an http.Flusher. The next write reports a failure.
func (r *Reply) Flush() { _ = r.FlushError() }

// Hijack hands the connection over for an upgrade, with no deadlines.
func (r *Reply) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(r.ResponseWriter).Hijack()
	if err == nil {
		r.Status, r.WriteTimeout = http.StatusSwitchingProtocols, 0
	}
	return conn, buffered, err
}

// RenewDeadline gives the client WriteTimeout from now to read what is written.
func (r *Reply) RenewDeadline() {
	var deadline time.Time
	if r.WriteTimeout > 0 {
		deadline = time.Now().Add(r.WriteTimeout)
	}
	// It fails only on a closed connection, as the write then will.
	_ = http.NewResponseController(r.ResponseWriter).SetWriteDeadline(deadline)
}

// Send writes a whole reply.
func Send(w http.ResponseWriter, status int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	// A client that has gone cannot be told.
	_, _ = w.Write(body)
}

// SendJSON writes nothing if it fails.
func (r *Reply) SendJSON(status int, value any) error {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return fmt.Errorf("cannot encode the reply: %w", err)
	}
	Send(r, status, "application/json", body.Bytes())
	return nil
}

// SendLog flushes each part of a log as it comes. Unless the log is followed,
// the reply begins only with the first, so one that fails at once gets a proper error.
func SendLog(ctx context.Context, w http.ResponseWriter, log io.Reader, follow bool) error {
	w.Header().Set("Content-Type", PlainText)
	out := flushingWriter{w}
	if follow {
		// The log may be silent for hours, and the client waits for the headers.
		if _, err := out.Write(nil); err != nil {
			return err
		}
	}
	sent, err := io.Copy(out, log)
	if err != nil && (!follow || ctx.Err() == nil) {
		return fmt.Errorf("cannot send the log: %w", err)
	}
	if sent == 0 && !follow {
		w.WriteHeader(http.StatusOK)
	}
	return nil
}

type flushingWriter struct{ to http.ResponseWriter }

func (w flushingWriter) Write(p []byte) (int, error) {
	n, err := w.to.Write(p)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(w.to).Flush()
}
