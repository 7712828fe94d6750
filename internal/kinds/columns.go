package kinds

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
)

const (
	noValue      = "<none>"
	unsetValue   = "<unset>"
	unknownValue = "<unknown>"

	templateColumns = "+Containers,+Images,+Selector"
)

// ColumnDefinitions is Columns as a Table has them.
func (k *Kind) ColumnDefinitions() []metav1.TableColumnDefinition {
	var columns []metav1.TableColumnDefinition
	for heading := range strings.SplitSeq(k.Columns, ",") {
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

func shortList(items []string) string {
	const most = 3
	if len(items) > most {
		return fmt.Sprintf("%s + %d more...", commaList(items[:most]), len(items)-most)
	}
	return cmp.Or(strings.Join(items, ","), unsetValue)
}

func containersOf(template corev1.PodTemplateSpec) (names, images string) {
	var nameList, imageList []string
	for _, c := range template.Spec.Containers {
		nameList, imageList = append(nameList, c.Name), append(imageList, c.Image)
	}
	return commaList(nameList), commaList(imageList)
}
