package serving

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"k8s.io/apimachinery/pkg/api/resource"

	"podagent/internal/httpapi/access"
)

// Error is a failure that the server itself finds.
type Error struct {
	Status  int
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an *Error.
func Errorf(status int, format string, args ...any) error {
	return &Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

// StatusOf returns the status of an *Error or an *access.Refusal, and zero for any other error.
func StatusOf(err error) int {
	if own, ok := errors.AsType[*Error](err); ok {
		return own.Status
	}
	if refusal, ok := errors.AsType[*access.Refusal](err); ok {
		return refusal.Status
	}
	return 0
}

// ReadBody takes the bytes as they are, whatever the content type says. Only
// after their end does net/http notice a client that hangs up.
func ReadBody(r *http.Request, limit int64) (body []byte, err error) {
	if r.ContentLength == 0 {
		return nil, nil
	}
	if r.ContentLength <= limit {
		body, err = io.ReadAll(io.LimitReader(r.Body, limit+1))
	}
	tooLarge := max(r.ContentLength, int64(len(body))) > limit
	if tooLarge {
		drain(r)
	}
	switch {
	case tooLarge && limit == 0:
		return nil, Errorf(http.StatusBadRequest, "this route takes no body: put its parameters in the query")
	case tooLarge:
		return nil, Errorf(http.StatusRequestEntityTooLarge, "cannot take a body of more than %s on this route", resource.NewQuantity(limit, resource.BinarySI).String()+"B")
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, Errorf(http.StatusRequestTimeout, "cannot read the body: it came too slowly")
	case err != nil:
		return nil, Errorf(http.StatusBadRequest, "cannot read the body: %v", err)
	}
	return body, nil
}

// drain reads a refused body that is already on its way, within reason. Closing
// on unread bytes resets the connection, and the client would miss the answer.
func drain(r *http.Request) {
	const most = 16 << 20
	if r.Header.Get("Expect") == "" && r.ContentLength > 0 && r.ContentLength <= most {
		_, _ = io.Copy(io.Discard, r.Body)
	}
}
