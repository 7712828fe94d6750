// Package install installs the agent in each documented way, on machines made
// of namespaces, and runs pods with it. The tests need the build tag e2e.
package install
