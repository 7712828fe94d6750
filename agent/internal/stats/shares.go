package stats

import "github.com/opencontainers/cgroups"

// sharesOf gives a v2 weight as v1 shares. No formula can: runtimes have gone from
// shares to weights in two ways, and both lose digits. So it is what was asked
// for, as long as the weight comes of that.
func sharesOf(weight, asked uint64) uint64 {
	const minShares, defaultShares, defaultWeight = 2, 1024, 100
	switch {
	case asked >= minShares && (weight == 1+(asked-minShares)*9999/262142 || weight == cgroups.ConvertCPUSharesToCgroupV2Value(asked)):
		return asked
	case weight == 1:
		return minShares
	}
	return weight * defaultShares / defaultWeight
}
