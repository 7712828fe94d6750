// Package cluster tests the built agent and podregistry on three machines and a
// three-member etcd, which are killed and cut off. Its tests have the tag e2e, and need root.
package cluster
