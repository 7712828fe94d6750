// Package soak holds the tests that churn pods through an agent, and fail if
// it grows or leaves anything behind. PODAGENT_SOAK_PODS sets how many. The
// agent and its server run in the test's process, where their heap and
// goroutines can be counted. With the build tag e2e, the tests need root.
package soak
