package engine

// Waiting counts the calls of Apply that no append has taken yet.
func (e *Engine) Waiting() int {
	e.queue.Lock()
	defer e.queue.Unlock()
	return len(e.waiting)
}
