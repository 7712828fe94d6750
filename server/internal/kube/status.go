package kube

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// WriteError answers with a Status: err's own if it has one, else one with code.
func WriteError(w http.ResponseWriter, err error, code int) {
	status := statusOf(err, code)
	// Strings and numbers always encode.
	_ = sendJSON(w, int(status.Code), status)
}

func statusOf(err error, code int) *metav1.Status {
	status := metav1.Status{Status: metav1.StatusFailure, Code: int32(code), Reason: reasonOf(code), Message: err.Error()}
	if own, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status = own.ErrStatus
	}
	if status.Code == http.StatusNotFound && status.Details == nil {
		// kubectl debug reads them unchecked.
		status.Details = &metav1.StatusDetails{}
	}
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	return &status
}

func failuref(code int, format string, args ...any) error {
	return &apierrors.StatusError{ErrStatus: *statusOf(fmt.Errorf(format, args...), code)}
}

func badRequestf(format string, args ...any) error {
	return failuref(http.StatusBadRequest, format, args...)
}

func reasonOf(code int) metav1.StatusReason {
	switch code {
	case http.StatusBadRequest:
		return metav1.StatusReasonBadRequest
	case http.StatusUnauthorized:
		return metav1.StatusReasonUnauthorized
	case http.StatusForbidden:
		return metav1.StatusReasonForbidden
	case http.StatusNotFound:
		return metav1.StatusReasonNotFound
	case http.StatusMethodNotAllowed:
		return metav1.StatusReasonMethodNotAllowed
	case http.StatusNotAcceptable:
		return metav1.StatusReasonNotAcceptable
	case http.StatusConflict:
		return metav1.StatusReasonConflict
	case http.StatusGone:
		return metav1.StatusReasonExpired
	case http.StatusRequestEntityTooLarge:
		return metav1.StatusReasonRequestEntityTooLarge
	case http.StatusUnsupportedMediaType:
		return metav1.StatusReasonUnsupportedMediaType
	case http.StatusUnprocessableEntity:
		return metav1.StatusReasonInvalid
	case http.StatusTooManyRequests:
		return metav1.StatusReasonTooManyRequests
	case http.StatusServiceUnavailable:
		return metav1.StatusReasonServiceUnavailable
	case http.StatusRequestTimeout, http.StatusGatewayTimeout:
		return metav1.StatusReasonTimeout
	case http.StatusInternalServerError:
		return metav1.StatusReasonInternalError
	}
	return metav1.StatusReasonUnknown
}

func sendJSON(w http.ResponseWriter, code int, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("cannot encode the reply: %w", err)
	}
	body = append(body, '\n')
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(code)
	// A client that has gone cannot be told.
	_, _ = w.Write(body)
	return nil
}
