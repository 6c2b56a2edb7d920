package cli

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"terraform-provider-preflight/internal/report"
)

const clearLine = "\r\x1b[K"

// progress prints a line for each message. On a terminal the latest line is
// live: its clock runs until the next message takes its place. Elsewhere it is repeated.
type progress struct {
	w     io.Writer
	start time.Time
	// width is set if w is a terminal, and otherwise heartbeat is.
	width     func() int
	heartbeat *report.Heartbeat

	mu      sync.Mutex
	live    string
	liveAt  time.Time
	ticking *time.Timer
}

func startProgress(w io.Writer) *progress {
	p := &progress{w: w, start: time.Now()}
	if file, ok := w.(*os.File); ok && isTerminal(w) {
		p.width = func() int {
			width, _, _ := term.GetSize(int(file.Fd()))
			return width
		}
		return p
	}
	p.heartbeat = report.StartHeartbeat(func(message string) { fmt.Fprintln(w, p.line(time.Now(), message)) })
	return p
}

func (p *progress) line(at time.Time, message string) string {
	return fmt.Sprintf("[%s] %s", at.Sub(p.start).Round(time.Second), message)
}

func (p *progress) show(message string) {
	message = report.Printable(message)
	if p.heartbeat != nil {
		p.heartbeat.Show(message)
		return
	}
	p.stop()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.live, p.liveAt = message, time.Now()
	p.draw()
}

// draw must be called with the lock held.
func (p *progress) draw() {
	line := []rune(p.line(time.Now(), p.live))
	// A line that wrapped could not be cleared.
	if width := p.width(); width > 1 && len(line) >= width {
		line = append(line[:width-2], '…')
	}
	fmt.Fprint(p.w, clearLine, string(line))
	var next *time.Timer
	next = time.AfterFunc(time.Second, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.ticking == next {
			p.draw()
		}
	})
	p.ticking = next
}

// stop leaves the live line on the screen, whole.
func (p *progress) stop() {
	if p.heartbeat != nil {
		p.heartbeat.Stop()
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ticking != nil {
		p.ticking.Stop()
		p.ticking = nil
		fmt.Fprint(p.w, clearLine, p.line(p.liveAt, p.live), "\n")
	}
}
