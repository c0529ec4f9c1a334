package sleep

import (
	"sync"
	"sync/atomic"
	"time"
)

// longestRefusal is how long a RetryLimit gives an old error before it tries again, however few calls it has had.
const longestRefusal = time.Second

// A RetryLimit is for a costly step that is wanted very often, and that is likely to fail again if it has failed once.
// The zero value is ready, and any goroutine may use it.
type RetryLimit struct {
	succeeded atomic.Bool

	mu            sync.Mutex // guards the fields below; not held during the step
	err           error      // of the last try
	triedAt       time.Time
	tries, refuse int // refuse is how many more calls get err
}

// Do calls step until that has succeeded once. After a failure it returns the same error for a number of calls, which
// starts at none and doubles, or until a second has passed. So a thousand calls in a row make ten tries.
func (l *RetryLimit) Do(step func() error) error {
	if l.succeeded.Load() {
		return nil
	}
	if err := l.takeTry(); err != nil {
		return err
	}
	err := step()
	if err == nil {
		l.succeeded.Store(true)
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.err, l.triedAt, l.refuse = err, time.Now(), 1<<min(l.tries, 30)-1
	l.tries++
	return err
}

// takeTry returns the last error, unless it is time for another try.
func (l *RetryLimit) takeTry() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refuse == 0 || time.Since(l.triedAt).Abs() >= longestRefusal {
		return nil
	}
	l.refuse--
	return l.err
}
