package server

import (
	"context"
	"errors"
	"net/http"

	"podagent/agent"
	"podagent/agent/container"
	"podagent/internal/access"
	"podagent/internal/serving"
	"podagent/manifests"
)

func statusErrorf(status int, format string, args ...any) error {
	return serving.Errorf(status, format, args...)
}

type errorBody struct {
	Message  string              `json:"message"`
	Errors   []manifests.Problem `json:"errors,omitzero"`
	Warnings []manifests.Problem `json:"warnings,omitzero"`
}

func writeError(r *reply, err error) {
	status := statusOf(err)
	body := errorBody{Message: err.Error()}
	if invalid, ok := errors.AsType[*agent.InvalidError](err); ok {
		body.Errors, body.Warnings = orEmpty(invalid.Errors), orEmpty(invalid.Warnings)
	}
	if status == http.StatusUnauthorized {
		r.Header().Set("WWW-Authenticate", "Bearer")
	}
	// Strings and numbers always encode.
	_ = r.sendJSON(status, body)
}

func statusOf(err error) int {
	var (
		own     *serving.Error
		refusal *access.Refusal
		invalid *agent.InvalidError
	)
	switch {
	case errors.As(err, &own):
		return own.Status
	case errors.As(err, &refusal):
		return refusal.Status
	case errors.As(err, &invalid):
		return http.StatusBadRequest
	case errors.Is(err, agent.ErrNotFound), errors.Is(err, container.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, agent.ErrConflict), errors.Is(err, container.ErrNotRunning):
		return http.StatusConflict
	case errors.Is(err, agent.ErrNoSpace):
		return http.StatusInsufficientStorage
	// A client that is still there to read of a cancellation met a shutdown.
	case errors.Is(err, container.ErrUnavailable), errors.Is(err, context.Canceled):
		return http.StatusServiceUnavailable
	case errors.Is(err, context.DeadlineExceeded):
		return http.StatusGatewayTimeout
	}
	return http.StatusInternalServerError
}
