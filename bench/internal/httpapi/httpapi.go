// Package httpapi is a small client for the JSON APIs of what is measured.
package httpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
)

const idleConnections = 64

// Client speaks to one server. A call lasts as long as its context.
type Client struct {
	host string
	http *http.Client
}

// OnPort returns a client for a port on loopback.
func OnPort(port int) Client {
	return Client{fmt.Sprint("127.0.0.1:", port), &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: idleConnections, DisableCompression: true}}}
}

// OnSocket returns a client for a Unix socket.
func OnSocket(path string) Client {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	}
	return Client{"localhost", &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: idleConnections, DialContext: dial}}}
}

// Host returns the address that it calls.
func (c Client) Host() string { return c.host }

// OneShot returns a client that opens a connection for each call.
func (c Client) OneShot() Client {
	transport := c.http.Transport.(*http.Transport).Clone()
	transport.DisableKeepAlives = true
	return Client{c.host, &http.Client{Transport: transport}}
}

// Open sends body as JSON, if there is one, and returns the reply of a 2xx answer.
func (c Client) Open(ctx context.Context, method, path string, body any) (io.ReadCloser, error) {
	var encoded []byte
	if body != nil {
		var err error
		if encoded, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://"+c.host+path, bytes.NewReader(encoded))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 != 2 {
		defer response.Body.Close()
		text, _ := io.ReadAll(io.LimitReader(response.Body, 1024))
		return nil, fmt.Errorf("%s %s answered %s: %s", method, path, response.Status, bytes.TrimSpace(text))
	}
	return response.Body, nil
}

// Get returns the whole reply.
func (c Client) Get(ctx context.Context, path string) ([]byte, error) {
	return c.read(ctx, http.MethodGet, path, nil)
}

// GetInto is Get with a buffer that is used again.
func (c Client) GetInto(ctx context.Context, path string, buffer *bytes.Buffer) error {
	reply, err := c.Open(ctx, http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	defer reply.Close()
	buffer.Reset()
	_, err = buffer.ReadFrom(reply)
	return err
}

// Call reads the whole reply, into result unless that is nil.
func (c Client) Call(ctx context.Context, method, path string, body, result any) error {
	data, err := c.read(ctx, method, path, body)
	if err != nil || result == nil {
		return err
	}
	return json.Unmarshal(data, result)
}

func (c Client) read(ctx context.Context, method, path string, body any) ([]byte, error) {
	reply, err := c.Open(ctx, method, path, body)
	if err != nil {
		return nil, err
	}
	defer reply.Close()
	return io.ReadAll(reply)
}
