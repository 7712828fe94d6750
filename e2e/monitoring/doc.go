// Package monitoring holds the tests in which promtool and a real Prometheus
// read a real agent, with the files in deploy/prometheus.
package monitoring
