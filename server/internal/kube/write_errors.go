package kube

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"podagent/agent"
	"podagent/internal/common/safetext"
	"podagent/manifests"
)

// Clients bound the size of a reply's headers.
const (
	mostWarnings   = 30
	longestWarning = 1024
)

// apiError converts the agent's error to a Status.
func (r *request) apiError(err error) error {
	if invalid, ok := errors.AsType[*agent.InvalidError](err); ok {
		r.warn(invalid.Warnings...)
		return r.invalid(invalid.Errors...)
	}
	switch {
	case errors.Is(err, agent.ErrHeld):
		// On a Conflict, clients would try again.
		return apierrors.NewForbidden(r.resource.GroupResource(), r.name, err)
	case errors.Is(err, agent.ErrConflict):
		return apierrors.NewConflict(r.resource.GroupResource(), r.name, err)
	}
	return err
}

func (r *request) invalid(problems ...manifests.Problem) error {
	details := &metav1.StatusDetails{Group: r.resource.Group, Kind: r.resource.Kind, Name: r.name}
	var lines []string
	for _, problem := range problems {
		details.Causes = append(details.Causes, metav1.StatusCause{Type: metav1.CauseTypeFieldValueInvalid, Field: problem.Field, Message: problem.Message})
		lines = append(lines, problemText(problem))
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusUnprocessableEntity, Reason: metav1.StatusReasonInvalid, Details: details,
		Message: fmt.Sprintf("%s %q is invalid: %s", r.resource.Kind, r.name, strings.Join(lines, "; ")),
	}}
}

// problemText leaves out the line, which is one of the client's JSON and not of the user's file.
func problemText(problem manifests.Problem) string {
	if problem.Field == "" {
		return problem.Message
	}
	return problem.Field + ": " + problem.Message
}

// warn names the object, as kubectl does not say which one a warning is about.
func (r *request) warn(problems ...manifests.Problem) {
	if more := len(problems) - mostWarnings; more > 0 {
		problems = append(problems[:mostWarnings:mostWarnings], manifests.Problem{Message: fmt.Sprintf("%d more warnings: podagent check lists them all", more)})
	}
	subject := strings.TrimSuffix(strings.ToLower(r.resource.Kind)+"/"+r.name, "/")
	for _, problem := range problems {
		text := safetext.Line(subject + ": " + problemText(problem))
		const miscellaneous = 299
		if header, err := utilnet.NewWarningHeader(miscellaneous, "-", strings.ToValidUTF8(text[:min(len(text), longestWarning)], "")); err == nil {
			r.reply.Header().Add("Warning", header)
		}
	}
}
