package kube

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podagent/internal/httpapi/serving"
)

// WriteError answers with a Status: err's own if it has one, else one with code.
func WriteError(w http.ResponseWriter, err error, code int) {
	status := statusOf(err, code)
	// Strings and numbers always encode.
	_ = sendJSON(w, int(status.Code), status)
}

func statusOf(err error, code int) *metav1.Status {
	status := metav1.Status{Status: metav1.StatusFailure, Code: int32(code), Reason: reasons[code], Message: err.Error()}
	if own, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status = own.ErrStatus
	}
	if status.Code == http.StatusNotFound && status.Details == nil {
		// kubectl debug reads them unchecked.
		status.Details = &metav1.StatusDetails{}
	}
	status.TypeMeta = plainKind("Status")
	return &status
}

func failuref(code int, format string, args ...any) error {
	return &apierrors.StatusError{ErrStatus: *statusOf(fmt.Errorf(format, args...), code)}
}

func badRequestf(format string, args ...any) error {
	return failuref(http.StatusBadRequest, format, args...)
}

var reasons = map[int]metav1.StatusReason{
	http.StatusBadRequest:            metav1.StatusReasonBadRequest,
	http.StatusUnauthorized:          metav1.StatusReasonUnauthorized,
	http.StatusForbidden:             metav1.StatusReasonForbidden,
	http.StatusNotFound:              metav1.StatusReasonNotFound,
	http.StatusMethodNotAllowed:      metav1.StatusReasonMethodNotAllowed,
	http.StatusNotAcceptable:         metav1.StatusReasonNotAcceptable,
	http.StatusConflict:              metav1.StatusReasonConflict,
	http.StatusGone:                  metav1.StatusReasonExpired,
	http.StatusRequestEntityTooLarge: metav1.StatusReasonRequestEntityTooLarge,
	http.StatusUnsupportedMediaType:  metav1.StatusReasonUnsupportedMediaType,
	http.StatusUnprocessableEntity:   metav1.StatusReasonInvalid,
	http.StatusTooManyRequests:       metav1.StatusReasonTooManyRequests,
	http.StatusServiceUnavailable:    metav1.StatusReasonServiceUnavailable,
	http.StatusRequestTimeout:        metav1.StatusReasonTimeout,
	http.StatusGatewayTimeout:        metav1.StatusReasonTimeout,
	http.StatusInternalServerError:   metav1.StatusReasonInternalError,
}

func sendJSON(w http.ResponseWriter, code int, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("cannot encode the reply: %w", err)
	}
	serving.Send(w, code, "application/json", append(body, '\n'))
	return nil
}
