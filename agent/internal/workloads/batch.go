package workloads

// BatchState is what a Job or a CronJob remembers.
type BatchState struct{}

// BatchStatus is the part of a Status that only a Job or a CronJob has.
type BatchStatus struct{}

func stepBatch(in Input) Output { return Output{State: in.State} }
