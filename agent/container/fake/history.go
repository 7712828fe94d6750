package fake

// ForgetHistory empties the lists of calls, starts and kills, for a test that measures memory.
func (r *Runtime) ForgetHistory() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls, r.startedPods, r.killedPods, r.startedContainers, r.killedContainers = nil, nil, nil, nil, nil
}
