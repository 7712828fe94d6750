package server

import (
	"context"
	"errors"
	"net/http"

	"podagent/agent"
	"podagent/agent/container"
	"podagent/internal/httpapi/serving"
	"podagent/manifests"
)

type errorBody struct {
	Message  string              `json:"message"`
	Errors   []manifests.Problem `json:"errors,omitzero"`
	Warnings []manifests.Problem `json:"warnings,omitzero"`
}

func writeError(r *serving.Reply, err error) {
	body := errorBody{Message: err.Error()}
	if invalid, ok := errors.AsType[*agent.InvalidError](err); ok {
		body.Errors, body.Warnings = orEmpty(invalid.Errors), orEmpty(invalid.Warnings)
	}
	// Strings and numbers always encode.
	_ = r.SendJSON(statusOf(err), body)
}

func statusOf(err error) int {
	switch status := serving.StatusOf(err); {
	case status != 0:
		return status
	case errors.As(err, new(*agent.InvalidError)):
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
