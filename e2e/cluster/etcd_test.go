//go:build e2e

package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podagent/internal/cluster"
)

const (
	// memberVariable makes the test binary the etcd member of that number.
	memberVariable = "PODAGENT_TEST_ETCD_MEMBER"
	memberCount    = 3
	etcdTimeout    = 15 * time.Second
)

func memberURL(port int) []url.URL {
	return []url.URL{{Scheme: "http", Host: fmt.Sprint(bridgeAddress, ":", port)}}
}

func clientURL(member int) []url.URL { return memberURL(4000 + member) }
func peerURL(member int) []url.URL   { return memberURL(7000 + member) }

func etcdServers() string {
	var servers []string
	for i := range memberCount {
		servers = append(servers, clientURL(i)[0].String())
	}
	return strings.Join(servers, ",")
}

// runMember returns only if etcd fails.
func runMember(number, dir string) error {
	member, err := strconv.Atoi(number)
	if err != nil {
		return err
	}
	var peers []string
	for i := range memberCount {
		peers = append(peers, fmt.Sprint(i, "=", peerURL(i)[0].String()))
	}
	config := embed.NewConfig()
	config.Name, config.Dir, config.InitialCluster, config.LogLevel = number, dir, strings.Join(peers, ","), "fatal"
	config.ListenClientUrls, config.AdvertiseClientUrls = clientURL(member), clientURL(member)
	config.ListenPeerUrls, config.AdvertisePeerUrls = peerURL(member), peerURL(member)
	etcd, err := embed.StartEtcd(config)
	if err != nil {
		return err
	}
	return <-etcd.Err()
}

func (r *rig) startEtcd() {
	program, err := os.Executable()
	r.must(err)
	for i := range memberCount {
		member := newProcess(r.TB, fmt.Sprint("etcd member ", i), program, r.TempDir())
		member.env = []string{fmt.Sprint(memberVariable, "=", i)}
		member.start(r)
		r.members = append(r.members, member)
	}
	r.etcd, err = cluster.Connection{Servers: etcdServers()}.Dial()
	r.must(err)
	r.Cleanup(func() { _ = r.etcd.Close() })
}

// etcdLeader waits until a member says that it leads.
func (r *rig) etcdLeader() (leader *process) {
	r.Helper()
	r.eventually("etcd has a leader", func() error {
		for i, member := range r.members {
			if member.running == nil {
				continue
			}
			ctx, cancel := context.WithTimeout(r.Context(), time.Second)
			status, err := r.etcd.Status(ctx, clientURL(i)[0].String())
			cancel()
			if err == nil && status.Leader == status.Header.MemberId {
				leader = member
				return nil
			}
		}
		return fmt.Errorf("none of %d members leads", memberCount)
	})
	return leader
}

func (r *rig) put(key, value string) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), etcdTimeout)
	defer cancel()
	_, err := r.etcd.Put(ctx, key, value)
	r.must(err)
}

// listings returns, for each pod, the machines whose lists name it, at one revision.
func (r *rig) listings() map[string][]string {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), etcdTimeout)
	defer cancel()
	stored, err := r.etcd.Get(ctx, cluster.HostsPrefix, clientv3.WithPrefix())
	r.must(err)
	listings := map[string][]string{}
	for _, pair := range stored.Kvs {
		machine, _, _ := strings.Cut(strings.TrimPrefix(string(pair.Key), cluster.HostsPrefix), "/")
		if string(pair.Key) != cluster.ListKey(machine) {
			continue
		}
		var entries []struct {
			ID       string
			Metadata metav1.ObjectMeta
		}
		r.must(json.Unmarshal(pair.Value, &entries))
		for _, entry := range entries {
			id := entry.ID + entry.Metadata.Name
			listings[id] = append(listings[id], machine)
		}
	}
	return listings
}
