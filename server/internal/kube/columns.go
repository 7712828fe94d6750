package kube

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"podagent/agent"
)

const (
	noValue      = "<none>"
	unsetValue   = "<unset>"
	unknownValue = "<unknown>"
)

// layout is the table of one kind.
type layout struct {
	// headings are separated by commas. Those that begin with + are for -o wide.
	headings string
	cells    func(agent.Resource) []string
}

func layoutFor[T agent.Resource](headings string, cells func(T) []string) layout {
	return layout{headings, func(object agent.Resource) []string { return cells(object.(T)) }}
}

func layoutOf(of *resource) layout {
	const template = "+Containers,+Images,+Selector"
	switch of {
	case pods:
		return layoutFor("Name,Ready,Status,Restarts,Age,+IP,+Node,+Nominated Node,+Readiness Gates", podCells)
	case services:
		return layoutFor("Name,Type,Cluster-IP,External-IP,Port(s),Age,+Selector", serviceCells)
	case endpointSlices:
		return layoutFor("Name,AddressType,Ports,Endpoints,Age", endpointSliceCells)
	case configMaps:
		return layoutFor("Name,Data,Age", configMapCells)
	case secrets:
		return layoutFor("Name,Type,Data,Age", secretCells)
	case claims:
		return layoutFor("Name,Status,Volume,Capacity,Access Modes,StorageClass,VolumeAttributesClass,Age,+VolumeMode", claimCells)
	case events:
		return layoutFor("Last Seen,Type,Reason,Object,+Subobject,+Source,Message,+First Seen,+Count,+Name", eventCells)
	case nodes:
		return layoutFor("Name,Status,Roles,Age,Version,+Internal-IP,+External-IP,+OS-Image,+Kernel-Version,+Container-Runtime", nodeCells)
	case namespaces:
		return layoutFor("Name,Status,Age", namespaceCells)
	case deployments:
		return layoutFor("Name,Ready,Up-to-date,Available,Age,"+template, deploymentCells)
	case replicaSets:
		return layoutFor("Name,Desired,Current,Ready,Age,"+template, replicaSetCells)
	case replicationControllers:
		return layoutFor("Name,Desired,Current,Ready,Age,"+template, controllerCells)
	case statefulSets:
		return layoutFor("Name,Ready,Age,+Containers,+Images", statefulSetCells)
	case daemonSets:
		return layoutFor("Name,Desired,Current,Ready,Up-to-date,Available,Node Selector,Age,"+template, daemonSetCells)
	case jobs:
		return layoutFor("Name,Status,Completions,Duration,Age,"+template, jobCells)
	case cronJobs:
		return layoutFor("Name,Schedule,Timezone,Suspend,Active,Last Schedule,Age,"+template, cronJobCells)
	}
	return layout{"Name,Age", func(object agent.Resource) []string {
		return []string{object.GetName(), ageOf(object.GetCreationTimestamp())}
	}}
}

func (l layout) columns() []metav1.TableColumnDefinition {
	var columns []metav1.TableColumnDefinition
	for heading := range strings.SplitSeq(l.headings, ",") {
		name, wide := strings.CutPrefix(heading, "+")
		column := metav1.TableColumnDefinition{Name: name, Type: "string"}
		if wide {
			column.Priority = 1
		}
		if name == "Name" {
			// kubectl puts the kind before this column when it shows several.
			column.Format = "name"
		}
		columns = append(columns, column)
	}
	return columns
}

func ageOf(since metav1.Time) string {
	if since.IsZero() {
		return unknownValue
	}
	return duration.HumanDuration(time.Since(since.Time))
}

func decimal[T int | int32](number T) string { return strconv.Itoa(int(number)) }

func fraction[T int | int32](part, whole T) string { return decimal(part) + "/" + decimal(whole) }

func commaList(items []string) string { return cmp.Or(strings.Join(items, ","), noValue) }
