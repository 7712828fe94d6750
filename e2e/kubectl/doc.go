// Package kubectl holds the tests that drive the built agent, on Docker, with
// the real kubectl and with a client-go informer. Both come from tools/.
package kubectl
