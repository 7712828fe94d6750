package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	idleAfter       = 5 * time.Second
	podInfoRequests = 1000
)

type idleResults struct {
	millicores              float64
	residentMiB, sandboxMiB samples
	// In milliseconds.
	podInfo, podInfoNewConnection samples
}

func idleName(index int) string { return fmt.Sprint("idle-", index) }

func measureIdle(ctx context.Context, a *agent, docker engine, s settings) (found idleResults, err error) {
	progress("starting %d pods", s.pods)
	list := corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}}
	for i := range s.pods {
		list.Items = append(list.Items, a.pod(idleName(i), []string{"sleep"}))
	}
	if err := a.call(ctx, http.MethodPost, waitForPods, list, nil); err != nil {
		return found, err
	}
	progress("idling for %v", s.idleFor)
	if err := pause(ctx, idleAfter); err != nil {
		return found, err
	}
	if found.millicores, found.residentMiB, err = watchProcess(ctx, a.process.Pid, s.idleFor); err != nil {
		return found, err
	}
	// This also proves that the figures above are for pods that ran.
	if found.sandboxMiB, err = measureSandboxes(ctx, docker, a.root, s.pods); err != nil {
		return found, err
	}
	if found.podInfo, err = timePodInfo(ctx, a.endpoint, s.pods); err != nil {
		return found, err
	}
	oneShot := endpoint{a.base, &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}}
	found.podInfoNewConnection, err = timePodInfo(ctx, oneShot, s.pods)
	return found, err
}

func watchProcess(ctx context.Context, pid int, length time.Duration) (millicores float64, residentMiB samples, err error) {
	began := time.Now()
	before, err := cpuTime(pid)
	if err != nil {
		return 0, nil, err
	}
	for time.Since(began) < length {
		if err := pause(ctx, time.Second); err != nil {
			return 0, nil, err
		}
		resident, err := memoryMiB(fmt.Sprintf("/proc/%d/status", pid), "VmRSS")
		if err != nil {
			return 0, nil, err
		}
		residentMiB = append(residentMiB, resident)
	}
	after, err := cpuTime(pid)
	return 1000 * (after - before).Seconds() / time.Since(began).Seconds(), residentMiB, err
}

func measureSandboxes(ctx context.Context, docker engine, owner string, pods int) (privateMiB samples, err error) {
	for i := range pods {
		var details inspected
		for _, name := range []string{containerName, sandboxName} {
			if details, err = docker.inspect(ctx, owner, idleName(i), name); err != nil {
				return nil, err
			}
			if details.State.Pid == 0 {
				return nil, fmt.Errorf("container %s of pod %s is not running", name, idleName(i))
			}
		}
		private, err := memoryMiB(fmt.Sprintf("/proc/%d/status", details.State.Pid), "RssAnon")
		if err != nil {
			return nil, err
		}
		privateMiB = append(privateMiB, private)
	}
	return privateMiB, nil
}

func timePodInfo(ctx context.Context, api endpoint, pods int) (times samples, err error) {
	for i := range podInfoRequests {
		asked := time.Now()
		if err := api.call(ctx, http.MethodGet, "/podInfo?podID="+idleName(i%pods), nil, nil); err != nil {
			return nil, err
		}
		times.addDuration(time.Since(asked))
	}
	return times, nil
}
