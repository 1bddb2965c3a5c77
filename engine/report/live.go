package report

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// Live shows the progress of a run on a terminal, and erases it at the end. A
// nil Live shows nothing. It is safe for concurrent use.
type Live struct {
	show  func(lines []string)
	title string

	mu          sync.Mutex
	done, total int
	active      map[string]*activity
	stop        chan struct{}
	stopped     chan struct{}
}

// spinner holds the characters that take turns at the start of a frame.
const spinner = `|/-\`

type activity struct {
	since  time.Time
	status string
}

// NewLive starts to hand frames to show, and at the end none. A run that ends before the first frame shows nothing.
func NewLive(title string, show func(lines []string)) *Live {
	l := &Live{
		show:    show,
		title:   title,
		active:  map[string]*activity{},
		stop:    make(chan struct{}),
		stopped: make(chan struct{}),
	}
	go func() {
		defer close(l.stopped)
		frames := time.NewTicker(120 * time.Millisecond)
		defer frames.Stop()
		for frame := 0; ; frame++ {
			select {
			case <-frames.C:
				l.show(l.lines(frame))
			case <-l.stop:
				l.show(nil)
				return
			}
		}
	}()
	return l
}

// Close erases the display.
func (l *Live) Close() {
	if l != nil {
		close(l.stop)
		<-l.stopped
	}
}

// Count says how many of the resources are finished.
func (l *Live) Count(done, total int) {
	if l != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.done = done
		l.total = total
	}
}

// Status says what a resource is doing. An empty status says that it has stopped.
func (l *Live) Status(id, status string) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.active[id]
	switch {
	case status == "":
		delete(l.active, id)
	case a == nil:
		l.active[id] = &activity{time.Now(), status}
	default:
		a.status = status
	}
}

func (l *Live) lines(frame int) []string {
	const shown = 8
	l.mu.Lock()
	defer l.mu.Unlock()
	lines := []string{fmt.Sprintf("%c %s %d/%d", spinner[frame%len(spinner)], l.title, l.done, l.total)}
	ids := slices.Sorted(maps.Keys(l.active))
	for _, id := range ids[:min(len(ids), shown)] {
		a := l.active[id]
		lines = append(lines, fmt.Sprintf("  %s: %s (%s)", id, a.status, time.Since(a.since).Truncate(time.Second)))
	}
	if len(ids) > shown {
		lines = append(lines, fmt.Sprintf("  and %d more", len(ids)-shown))
	}
	return lines
}

// Terminal draws each frame over the one before.
func Terminal(out io.Writer, width func() int) func(lines []string) {
	drawn := 0
	return func(lines []string) {
		var frame strings.Builder
		if drawn > 0 {
			fmt.Fprintf(&frame, "\r\x1b[%dA\x1b[J", drawn)
		}
		for _, line := range lines {
			runes := []rune(Printable(line))
			// A line that wrapped would upset the count of those to erase.
			room := max(width()-1, 10)
			frame.WriteString(string(runes[:min(len(runes), room)]) + "\n")
		}
		drawn = len(lines)
		_, _ = io.WriteString(out, frame.String()) // Progress that cannot be shown must not stop the run.
	}
}

// Relay passes each frame on in one line, when that changes.
func Relay(send func(string)) func(lines []string) {
	last := ""
	return func(lines []string) {
		if len(lines) == 0 {
			return
		}
		text := strings.Join(lines[:min(len(lines), 2)], ",")
		// The spinner would make every frame differ.
		_, text, _ = strings.Cut(text, " ")
		if text != last {
			last = text
			send(strings.ReplaceAll(text, ",  ", ", "))
		}
	}
}
