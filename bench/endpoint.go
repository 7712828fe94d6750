package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

// endpoint speaks JSON to the agent or the engine.
type endpoint struct {
	base   string
	client *http.Client
}

// open sends body, if there is one, and returns the reply of a 2xx answer.
func (e endpoint) open(ctx context.Context, method, path string, body any) (io.ReadCloser, error) {
	var encoded []byte
	if body != nil {
		var err error
		if encoded, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, e.base+path, bytes.NewReader(encoded))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := e.client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 != 2 {
		defer response.Body.Close()
		text, _ := io.ReadAll(io.LimitReader(response.Body, 2048))
		return nil, fmt.Errorf("%s %s answered %s: %s", method, path, response.Status, bytes.TrimSpace(text))
	}
	return response.Body, nil
}

// call reads the whole reply, into result unless that is nil.
func (e endpoint) call(ctx context.Context, method, path string, body, result any) error {
	reply, err := e.open(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer reply.Close()
	data, err := io.ReadAll(reply)
	if err != nil || result == nil {
		return err
	}
	return json.Unmarshal(data, result)
}
