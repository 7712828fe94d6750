// Package probe carries out probes and lifecycle hooks.
package probe

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"podagent/agent/container"
	"podagent/agent/internal/pod/podspec"
	"podagent/internal/common/backoff"
	"podagent/internal/common/errclass"
)

// Of a failing command's output, so much is read and so much is quoted. Secrets
// are hidden in between, so that the cut leaves no part of one.
const outputLimit, quotedOutput = 16 << 10, 512

// errInconclusive marks a failure of the agent or the runtime, which says
// nothing about the container.
var errInconclusive = errors.New("inconclusive")

// errStatus marks an HTTP reply that fails a probe.
var errStatus = errors.New("status")

// Target is a running container.
type Target struct {
	Runtime container.Runtime
	ID      container.ID
	IP      string
	// HostNetwork makes IP follow the machine's address.
	HostNetwork bool
	// Secrets keeps secrets out of the output that errors quote.
	Secrets *podspec.Redactor

	reachable atomic.Bool
}

func resolvePort(port intstr.IntOrString, spec *corev1.Container) intstr.IntOrString {
	for _, declared := range spec.Ports {
		if port.Type == intstr.String && declared.Name == port.StrVal {
			return intstr.FromInt32(declared.ContainerPort)
		}
	}
	return port
}

// RunHook runs a hook of spec, for as long as ctx allows.
func (t *Target) RunHook(ctx context.Context, handler *corev1.LifecycleHandler, spec *corev1.Container) error {
	switch {
	case handler.Exec != nil:
		return t.exec(ctx, handler.Exec.Command)
	case handler.HTTPGet != nil:
		return t.httpHook(ctx, *handler.HTTPGet, spec)
	case handler.Sleep != nil && !backoff.Sleep(ctx, podspec.Seconds(handler.Sleep.Seconds)):
		return errors.New("its sleep was cut short")
	}
	return nil
}

// httpHook passes on any reply, as in Kubernetes. So it tries again without TLS,
// and without credentials, if the server speaks none.
func (t *Target) httpHook(ctx context.Context, action corev1.HTTPGetAction, spec *corev1.Container) error {
	action.Port = resolvePort(action.Port, spec)
	err := t.httpGet(ctx, action)
	if errors.Is(err, http.ErrSchemeMismatch) {
		action.Scheme = corev1.URISchemeHTTP
		action.HTTPHeaders = slices.DeleteFunc(slices.Clone(action.HTTPHeaders), func(header corev1.HTTPHeader) bool {
			return strings.EqualFold(header.Name, "Authorization")
		})
		err = t.httpGet(ctx, action)
	}
	return errclass.Ignore(errStatus, err)
}

func (t *Target) check(ctx context.Context, handler corev1.ProbeHandler, spec *corev1.Container) error {
	switch {
	case handler.Exec != nil:
		return t.exec(ctx, podspec.ExpandLiterals(spec, handler.Exec.Command))
	case handler.GRPC != nil:
		return t.checkHealth(ctx, handler.GRPC)
	case handler.HTTPGet != nil:
		request := *handler.HTTPGet
		request.Port = resolvePort(request.Port, spec)
		return t.httpGet(ctx, request)
	case handler.TCPSocket != nil:
		return t.connect(ctx, handler.TCPSocket.Host, resolvePort(handler.TCPSocket.Port, spec))
	}
	return errclass.Errorf(errInconclusive, "this kind of probe is not supported")
}

func (t *Target) exec(ctx context.Context, command []string) error {
	_, err := t.Runtime.Exec(ctx, t.ID, command, outputLimit)
	if err == nil {
		return nil
	}
	if exit, ok := errors.AsType[*container.ExitError](err); ok {
		if output := t.Secrets.Redact(strings.TrimSpace(string(exit.Output))); output != "" {
			return fmt.Errorf("%w: %.*s", err, quotedOutput, output)
		}
		return err
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) && !errors.Is(err, container.ErrUnavailable) && t.runtimeAnswers(ctx) {
		return errors.New("command timed out")
	}
	return errclass.Mark(errInconclusive, err)
}

// runtimeAnswers tells a command that hangs from a runtime that does.
func (t *Target) runtimeAnswers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), promptAnswer)
	defer cancel()
	_, err := t.Runtime.ContainerStatus(ctx, t.ID)
	return err == nil
}
