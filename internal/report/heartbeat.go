package report

import (
	"sync"
	"time"
)

// heartbeatInterval is well under the silence after which CI runners end a job.
const heartbeatInterval = 20 * time.Second

// Heartbeat passes on messages of progress, and repeats the last one whenever there has been none for a heartbeatInterval.
type Heartbeat struct {
	mu   sync.Mutex
	show func(string)
	last string
	// timer is nil once it has been stopped.
	timer *time.Timer
}

// StartHeartbeat returns one that must be stopped. show is never called concurrently.
func StartHeartbeat(show func(string)) *Heartbeat {
	h := &Heartbeat{show: show, last: "Reading the cluster"}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.timer = time.AfterFunc(heartbeatInterval, h.repeat)
	return h
}

// Show passes on a message.
func (h *Heartbeat) Show(message string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.last = message
	h.show(message)
	if h.timer != nil {
		h.timer.Reset(heartbeatInterval)
	}
}

func (h *Heartbeat) repeat() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.timer != nil {
		h.show(h.last + " (no change)")
		h.timer.Reset(heartbeatInterval)
	}
}

// Stop ends the repeats. None comes after it has returned.
func (h *Heartbeat) Stop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.timer != nil {
		h.timer.Stop()
		h.timer = nil
	}
}
