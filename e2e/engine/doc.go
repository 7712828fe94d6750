// Package engine tests the built agent on private Docker engines that are
// stopped, frozen, rebooted and meddled with. Its tests have the tag e2e, and need root.
package engine
