package engine

// AheadBytes is the log from which a batch is indexed while it syncs.
const AheadBytes = aheadBytes

// Waiting counts the calls of Apply that no append has taken yet.
func (e *Engine) Waiting() int {
	e.queue.Lock()
	defer e.queue.Unlock()
	return len(e.waiting)
}
