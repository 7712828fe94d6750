package rest

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"podagent/internal/httpapi/serving"
	"podagent/manifests"
	"podagent/registry"
)

// document is the body of a reply.
type document interface{ setWarnings([]manifests.Problem) }

// notes makes a struct a document.
type notes struct {
	Warnings []manifests.Problem `json:"warnings,omitempty"`
}

func (n *notes) setWarnings(warnings []manifests.Problem) { n.Warnings = warnings }

type typeMeta struct {
	Kind       string `json:"kind"`
	APIVersion string `json:"apiVersion"`
}

type list struct {
	typeMeta
	Items []document `json:"items"`
	notes
}

// status is the Status of 2014, with the problems of the request's body.
type status struct {
	typeMeta
	Status  string              `json:"status"`
	Code    int                 `json:"code"`
	Reason  string              `json:"reason,omitempty"`
	Message string              `json:"message"`
	Errors  []manifests.Problem `json:"errors,omitempty"`
	// Created lists what a POST had stored when it failed.
	Created []string `json:"created,omitempty"`
	notes
}

func (c *call) send(code int, reply document) error {
	reply.setWarnings(c.warnings)
	return c.reply.SendJSON(code, reply)
}

func (c *call) sendList(code int, kind string, items []document) error {
	reply := &list{typeMeta: typeMeta{kind + "List", earlyVersion}, Items: append([]document{}, items...)}
	if c.v1 {
		reply.APIVersion = "v1"
	}
	return c.send(code, reply)
}

// sendDeleted answers a DELETE that ended with err.
func (c *call) sendDeleted(err error, message string) error {
	if err != nil {
		return err
	}
	return c.send(http.StatusOK, &status{typeMeta: typeMeta{"Status", earlyVersion}, Status: "Success", Code: http.StatusOK, Message: message})
}

func (c *call) sendFailure(err error) {
	reply := &status{typeMeta: typeMeta{"Status", earlyVersion}, Status: "Failure", Message: err.Error()}
	reply.Code, reply.Reason = classify(err)
	if invalid, ok := errors.AsType[invalidError](err); ok {
		reply.Errors = invalid
	}
	if partial, ok := errors.AsType[*partialError](err); ok {
		reply.Created = partial.created
	}
	// Strings and numbers always encode.
	_ = c.send(reply.Code, reply)
}

func badRequestf(format string, args ...any) error {
	return serving.Errorf(http.StatusBadRequest, format, args...)
}

func classify(err error) (code int, reason string) {
	switch code = serving.StatusOf(err); {
	case code != 0:
	case errors.As(err, new(invalidError)), errors.Is(err, registry.ErrInvalid):
		return http.StatusBadRequest, "Invalid"
	case errors.Is(err, registry.ErrAlreadyExists):
		return http.StatusConflict, "AlreadyExists"
	case errors.Is(err, registry.ErrConflict):
		code = http.StatusConflict
	case errors.Is(err, registry.ErrNotFound):
		code = http.StatusNotFound
	// A client that is still there to read of a cancellation met a shutdown.
	case errors.Is(err, registry.ErrUnavailable), errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		code = http.StatusServiceUnavailable
	default:
		code = http.StatusInternalServerError
	}
	return code, strings.ReplaceAll(http.StatusText(code), " ", "")
}
