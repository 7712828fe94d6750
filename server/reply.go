package server

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"podagent/internal/serving"
)

const (
	plainText = "text/plain; charset=utf-8"
	jsonText  = "application/json"
)

// reply records the status, and gives each write a deadline of its own, so
// that a long reply is cut only when the client stops reading.
type reply struct {
	http.ResponseWriter
	control *http.ResponseController
	// writeTimeout is zero for none.
	writeTimeout time.Duration
	// status is zero until the reply has begun.
	status int
}

func newReply(w http.ResponseWriter, writeTimeout time.Duration) *reply {
	serving.Protect(w.Header())
	return &reply{ResponseWriter: w, control: http.NewResponseController(w), writeTimeout: writeTimeout}
}

func (r *reply) WriteHeader(status int) {
	r.status = status
	r.ResponseWriter.WriteHeader(status)
}

func (r *reply) Write(p []byte) (int, error) {
	if r.status == 0 {
		r.status = http.StatusOK
	}
	r.renewDeadline()
	return r.ResponseWriter.Write(p)
}

func (r *reply) flush() error {
	r.renewDeadline()
	return r.control.Flush()
}

// FlushError is what http.ResponseController calls.
func (r *reply) FlushError() error { return r.flush() }

// Flush is for libraries that ask for an http.Flusher. The next write reports a failure.
func (r *reply) Flush() { _ = r.flush() }

// Hijack hands the connection over for an upgrade, with no deadlines.
func (r *reply) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := r.control.Hijack()
	if err == nil {
		r.status, r.writeTimeout = http.StatusSwitchingProtocols, 0
	}
	return conn, buffered, err
}

func (r *reply) renewDeadline() {
	var deadline time.Time
	if r.writeTimeout > 0 {
		deadline = time.Now().Add(r.writeTimeout)
	}
	// It fails only on a closed connection, as the write then will.
	_ = r.control.SetWriteDeadline(deadline)
}

func (r *reply) send(status int, contentType string, body []byte) {
	header := r.Header()
	header["Content-Type"], header["Content-Length"] = []string{contentType}, []string{strconv.Itoa(len(body))}
	r.WriteHeader(status)
	// A client that has gone cannot be told.
	_, _ = r.Write(body)
}

func (r *reply) sendJSON(status int, value any) error {
	body, err := encodeJSON(value)
	if err == nil {
		r.send(status, jsonText, body)
	}
	return err
}

func encodeJSON(value any) ([]byte, error) {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, fmt.Errorf("cannot encode the reply: %w", err)
	}
	return body.Bytes(), nil
}

// orEmpty makes a list encode as [], not null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
