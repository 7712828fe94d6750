// Package servicevars words the variables that tell a container of a Service.
package servicevars

import (
	"iter"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Of yields the name and value of each, for a Service that is reached at host.
func Of(service, host string, ports []corev1.ServicePort) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		more := true
		add := func(suffix, value string) {
			more = more && yield(strings.ToUpper(strings.ReplaceAll(service+suffix, "-", "_")), value)
		}
		add("_SERVICE_HOST", host)
		for i, port := range ports {
			number, scheme := strconv.Itoa(int(port.Port)), strings.ToLower(string(port.Protocol))
			url := scheme + "://" + host + ":" + number
			if i == 0 {
				add("_SERVICE_PORT", number)
				add("_PORT", url)
			}
			if port.Name != "" {
				add("_SERVICE_PORT_"+port.Name, number)
			}
			link := "_PORT_" + number + "_" + scheme
			add(link, url)
			add(link+"_PROTO", scheme)
			add(link+"_PORT", number)
			add(link+"_ADDR", host)
		}
	}
}
