package gpulog

import (
	"log/slog"
	"sync"
	"time"

	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/internal/worker"
)

// calm is how long the disk must have given no trouble for the next to be worth another line.
const calm = time.Hour

// A troubleLog says once, with log/slog, that the disk is costing records.
type troubleLog struct {
	dir   string
	lines worker.Queue[worker.Func] // since the program's own log may be on the same disk

	mu   sync.Mutex
	last time.Time
}

// report does not block.
func (t *troubleLog) report(cause error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if t.last.IsZero() || now.Sub(t.last) >= calm {
		t.lines.Push(func() {
			slog.Error("cuevent: the GPU log is losing records, which are counted, and goes on when it can", "folder", text.Printable(t.dir), "error", text.Value(cause))
		})
	}
	t.last = now
}
