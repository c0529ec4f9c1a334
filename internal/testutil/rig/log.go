package rig

import (
	"bytes"
	"log/slog"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A Log holds what has been written through log/slog.
type Log struct {
	mu   sync.Mutex
	text bytes.Buffer
}

// CaptureLog collects the default logger's output until the test ends.
func CaptureLog(t testing.TB) *Log {
	l, previous := new(Log), slog.Default()
	slog.SetDefault(slog.New(slog.NewTextHandler(l, nil)))
	t.Cleanup(func() { slog.SetDefault(previous) })
	return l
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// CollectUntil runs the garbage collector until done is true.
func CollectUntil(t testing.TB, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(time.Millisecond) {
		require.Less(t, time.Since(start), Patience, "garbage collection did not have its effect")
		runtime.GC()
	}
}
