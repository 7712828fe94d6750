package workloads

// RolloutState is what the controllers of lasting pods remember.
type RolloutState struct{}

func stepRollout(in Input) Output { return Output{State: in.State} }
