// Package routetest holds an HTTP API's routing to a table in a file.
package routetest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

var methods = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "BREW"}

// API is a server on loopback that trusts this process as an admin.
type API struct {
	URL, ReadToken string
}

// Check sends every method to each target in the file, and compares the answers
// with the indented lines below it. With update it rewrites those lines.
func (api API) Check(t *testing.T, path string, update bool) {
	t.Helper()
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	client := &http.Client{
		Transport: &http.Transport{}, Timeout: time.Minute,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	defer client.CloseIdleConnections()
	var got strings.Builder
	for line := range strings.Lines(string(want)) {
		if !strings.HasPrefix(line, "\t") {
			got.WriteString(line)
		}
		if strings.HasPrefix(line, "/") {
			got.WriteString(api.answers(t, client, strings.TrimSpace(line)))
		}
	}
	if update {
		if err := os.WriteFile(path, []byte(got.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(string(want), got.String()); diff != "" {
		t.Errorf("%s (-want +got; -update rewrites it):\n%s", path, diff)
	}
}

// answers gives one line to the methods that are answered alike.
func (api API) answers(t *testing.T, client *http.Client, target string) (lines string) {
	callers := []http.Header{{}, {"Authorization": {"Bearer " + api.ReadToken}}, {"Via": {"1.1 proxy"}}, {"Sec-Fetch-Site": {"none"}}}
	var order []string
	methodsOf := map[string][]string{}
	for _, method := range methods {
		var statuses, detail string
		for i, header := range callers {
			request, err := http.NewRequestWithContext(t.Context(), method, api.URL+target, nil)
			if err != nil {
				t.Fatal(err)
			}
			request.Header = header
			response, err := client.Do(request)
			if err != nil {
				t.Fatal(err)
			}
			statuses += fmt.Sprint(" ", response.StatusCode)
			if i == 0 {
				detail = describe(response)
			}
			_ = response.Body.Close()
		}
		answer := statuses + strings.ReplaceAll(detail, "take "+method, "take METHOD")
		if methodsOf[answer] == nil {
			order = append(order, answer)
		}
		methodsOf[answer] = append(methodsOf[answer], method)
	}
	for _, answer := range order {
		lines += "\t" + strings.Join(methodsOf[answer], ",") + answer + "\n"
	}
	return lines
}

// describe reads only the body of an error, since a watch's has no end.
func describe(response *http.Response) (text string) {
	for _, name := range []string{"Allow", "Location"} {
		if value := response.Header.Get(name); value != "" {
			text += fmt.Sprintf(" [%s: %s]", name, value)
		}
	}
	var body struct{ Kind, Reason, Message string }
	if response.StatusCode >= http.StatusBadRequest && json.NewDecoder(response.Body).Decode(&body) == nil {
		if body.Kind != "" {
			text += fmt.Sprintf(" [%s: %s]", body.Kind, body.Reason)
		}
		text += " " + strings.ReplaceAll(body.Message, "\n", `\n`)
	}
	return text
}
