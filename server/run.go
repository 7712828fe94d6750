package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"podagent/agent/container"
	"podagent/internal/httpapi/serving"
)

const (
	defaultRunTimeout = time.Minute
	maxRunOutput      = 1 << 20
)

func (a *api) run(c *call) error {
	command := c.query.Values["cmd"]
	if len(command) == 1 {
		command = strings.FieldsFunc(command[0], func(r rune) bool { return r == ' ' })
	}
	if len(command) == 0 || command[0] == "" {
		return serving.Errorf(http.StatusBadRequest, "cmd is missing: add ?cmd=ls+-l, or one cmd for each argument")
	}
	timeout := defaultRunTimeout
	if err := c.query.duration("timeout", &timeout); err != nil {
		return err
	}
	pod, err := a.findPodOfContainer(c)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(c.request.Context(), timeout)
	defer cancel()
	// The extra byte tells output that was cut from output that just fits.
	output, err := a.agent.Exec(ctx, pod, c.vars["container"], command, maxRunOutput+1)
	var exit *container.ExitError
	switch {
	case err == nil:
		sendOutput(c.reply, http.StatusOK, 0, output)
	case errors.As(err, &exit):
		sendOutput(c.reply, http.StatusInternalServerError, exit.Code, exit.Output)
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return serving.Errorf(http.StatusGatewayTimeout, "the command did not end within %s: give it longer with ?timeout=", timeout)
	default:
		return err
	}
	return nil
}

func sendOutput(r *serving.Reply, status, exitCode int, output []byte) {
	r.Header().Set("X-Exit-Code", strconv.Itoa(exitCode))
	if len(output) > maxRunOutput {
		r.Header().Set("X-Output-Truncated", "true")
		output = fmt.Appendf(output[:maxRunOutput:maxRunOutput], "\n[podagent: output cut at %d bytes]\n", maxRunOutput)
	}
	serving.Send(r, status, serving.PlainText, output)
}
