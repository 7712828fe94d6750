package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"podagent/bench/internal/program"
	"podagent/internal/cluster"
)

const connections = 8

// fleet is the simulated machines. Each reports, holds a lease and watches its list, but runs nothing.
type fleet struct {
	// ctx ends with the first fault of any machine.
	ctx     context.Context
	fail    context.CancelCauseFunc
	clients []*clientv3.Client
	running sync.WaitGroup

	mu       sync.Mutex
	arrivals map[string]*arrival
}

// arrival is a pod's first sighting in a list. Its fields are set before done is closed.
type arrival struct {
	done    chan struct{}
	machine string
	at      time.Time
}

func startFleet(ctx context.Context, etcd cluster.Connection, machines int) (*fleet, error) {
	f := &fleet{arrivals: map[string]*arrival{}}
	f.ctx, f.fail = context.WithCancelCause(ctx)
	for range connections {
		client, err := etcd.Dial()
		if err != nil {
			f.stop()
			return nil, err
		}
		f.clients = append(f.clients, client)
	}
	if err := program.InParallel(f.ctx, writers, machines, f.join); err != nil {
		f.stop()
		return nil, fmt.Errorf("cannot start a machine: %w", err)
	}
	return f, nil
}

func (f *fleet) stop() {
	f.fail(nil)
	f.running.Wait()
	for _, client := range f.clients {
		_ = client.Close()
	}
}

func (f *fleet) join(number int) error {
	client, name := f.clients[number%connections], fmt.Sprint("machine-", number)
	// Nothing calls the address.
	report, err := json.Marshal(cluster.Machine{Address: "127.0.0.1", Capacity: cluster.Resources{MilliCPU: 4000, Memory: 8 << 30, Pods: 110}})
	if err != nil {
		return err
	}
	lists := client.Watch(clientv3.WithRequireLeader(f.ctx), cluster.ListKey(name))
	lease, err := client.Grant(f.ctx, int64(cluster.LeaseTTL/time.Second))
	if err != nil {
		return err
	}
	renewals, err := client.KeepAlive(f.ctx, lease.ID)
	if err != nil {
		return err
	}
	f.running.Go(func() {
		for range renewals {
		}
		f.fail(fmt.Errorf("%s lost its lease", name))
	})
	f.running.Go(func() { f.fail(f.watch(name, lists)) })
	_, err = client.Txn(f.ctx).Then(
		clientv3.OpPut(cluster.MachinesPrefix+name, string(report)),
		clientv3.OpPut(cluster.AlivePrefix+name, "", clientv3.WithLease(lease.ID)),
	).Commit()
	return err
}

func (f *fleet) watch(machine string, lists clientv3.WatchChan) error {
	for response := range lists {
		at := time.Now()
		for _, event := range response.Events {
			if err := f.sight(machine, event.Kv.Value, at); err != nil {
				return err
			}
		}
	}
	return fmt.Errorf("the watch of %s ended", machine)
}

// sight notes the pods in a list, and refuses one that another machine has.
func (f *fleet) sight(machine string, list []byte, at time.Time) error {
	var entries []struct {
		ID       string
		Metadata struct{ Name string }
	}
	if err := json.Unmarshal(list, &entries); err != nil {
		return fmt.Errorf("cannot read the list of %s: %w", machine, err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, entry := range entries {
		id := cmp.Or(entry.ID, entry.Metadata.Name)
		switch pod := f.arrivals[id]; {
		case pod == nil:
			return fmt.Errorf("%s got the pod %q, which nobody created", machine, id)
		case pod.machine == "":
			pod.machine, pod.at = machine, at
			close(pod.done)
		case pod.machine != machine:
			return fmt.Errorf("both %s and %s got the pod %s", pod.machine, machine, id)
		}
	}
	return nil
}

// expect comes before the create, whose answer the watch may overtake.
func (f *fleet) expect(id string) *arrival {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.arrivals[id] = &arrival{done: make(chan struct{})}
	return f.arrivals[id]
}
