package rig

import (
	"bytes"
	"log/slog"
	"reflect"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
)

// Intercept has before called ahead of every entry of a table, with the entry's
// name. If before returns a failure, so does the entry, without being called.
func Intercept(before func(entry string) driver.Result) Change {
	return func(api *driver.API) {
		table := reflect.ValueOf(api).Elem()
		for i := range table.NumField() {
			field, name := table.Field(i), table.Type().Field(i).Name
			if field.IsNil() {
				continue
			}
			inner := reflect.ValueOf(field.Interface())
			field.Set(reflect.MakeFunc(inner.Type(), func(args []reflect.Value) []reflect.Value {
				r := before(name)
				if r == 0 {
					return inner.Call(args)
				}
				results := make([]reflect.Value, inner.Type().NumOut())
				for j := range results {
					results[j] = reflect.Zero(inner.Type().Out(j))
				}
				results[len(results)-1] = reflect.ValueOf(r)
				return results
			}))
		}
	}
}

// Calls counts the calls of each entry of a table.
type Calls struct {
	mu     sync.Mutex
	counts map[string]int
}

// Count is a Change.
func (c *Calls) Count(api *driver.API) {
	c.counts = map[string]int{}
	Intercept(func(entry string) driver.Result {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.counts[entry]++
		c.counts[""]++
		return 0
	})(api)
}

// Of returns the count for an entry, or for "" the total.
func (c *Calls) Of(entry string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.counts[entry]
}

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
