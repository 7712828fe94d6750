package worker

import (
	"cmp"
	"context"
	"errors"

	"podagent/agent/container"
	"podagent/agent/internal/podspec"
	"podagent/agent/internal/ports"
	"podagent/agent/internal/status"
)

func (op *operation) runSandbox(ctx context.Context) status.Trouble {
	config := podspec.Sandbox(op.version.Pod)
	config.Pod, config.Meta = op.identity, op.Meta
	clash := func() status.Trouble {
		if err := op.Ports.Check(ctx, op.identity.UID, config.Ports); errors.Is(err, ports.ErrTaken) {
			return failed(reasonPortTaken, err)
		}
		return status.Trouble{}
	}
	if err := op.Ports.Claim(op.identity, config.Ports); err != nil {
		return failed(reasonPortTaken, err)
	}
	leave, ok := op.awaitTurn(ctx)
	if !ok {
		return status.Trouble{}
	}
	defer leave()
	// Asking costs a first try time, but spares the runtime retries that must fail.
	// On the host's network the runtime would not notice a clash at all.
	if op.retry || config.Namespaces.HostNetwork {
		if trouble := clash(); trouble.Failing {
			return trouble
		}
	}
	// A sandbox that keeps failing would cost a container each time.
	if !op.retry {
		config.Joinable = func(sandbox container.SandboxStatus) {
			sandbox.Meta = op.Meta
			op.joinable.Store(&sandbox)
			op.wake()
		}
	}
	var err error
	if op.created, err = op.Runtime.RunPod(ctx, config); err != nil {
		return cmp.Or(clash(), failed(reasonSandbox, err))
	}
	return status.Trouble{}
}

// awaitTurn reports false if the sandbox is no longer wanted.
func (op *operation) awaitTurn(ctx context.Context) (leave func(), ok bool) {
	if op.replacesSandbox {
		return op.Queues.replacements.await(ctx, op.withdrawn)
	}
	return op.Queues.others.await(ctx, op.withdrawn)
}
