package rig

import (
	"reflect"
	"regexp"
	"sync"
	"sync/atomic"

	"github.com/cuevent/cuevent/driver"
)

// Intercept has before called ahead of every entry of a table, with the entry's
// name. If before returns a failure, so does the entry, without being called.
func Intercept(before func(entry string) driver.Result) Change {
	return surround(before, func(string) {})
}

func surround(before func(entry string) driver.Result, after func(entry string)) Change {
	return func(api *driver.API) {
		table := reflect.ValueOf(api).Elem()
		for i := range table.NumField() {
			field, name := table.Field(i), table.Type().Field(i).Name
			if field.IsNil() {
				continue
			}
			inner := reflect.ValueOf(field.Interface())
			field.Set(reflect.MakeFunc(inner.Type(), func(args []reflect.Value) []reflect.Value {
				defer after(name)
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

// Count is a Change. A call that releases something is counted once it has returned,
// and any other as it begins, so nothing looks released too soon.
func (c *Calls) Count(api *driver.API) {
	c.counts = map[string]int{}
	count := func(entry string, returned bool) {
		if releases.MatchString(entry) == returned {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.counts[entry]++
			c.counts[""]++
		}
	}
	surround(func(entry string) driver.Result {
		count(entry, false)
		return 0
	}, func(entry string) { count(entry, true) })(api)
}

var releases = regexp.MustCompile(`Destroy|Free|Release`)

// Of returns the count for an entry, or for "" the total.
func (c *Calls) Of(entry string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.counts[entry]
}

// A Trap holds calls of one entry of a table, to put a test in the middle of one.
type Trap struct {
	armed    atomic.Bool
	entered  chan struct{}
	released chan struct{}
}

// NewTrap returns a trap on an entry, and the Change that installs it.
func NewTrap(entry string) (*Trap, Change) {
	t := &Trap{entered: make(chan struct{}), released: make(chan struct{})}
	return t, Intercept(func(called string) driver.Result {
		if called == entry && t.armed.Swap(false) {
			close(t.entered)
			<-t.released
		}
		return 0
	})
}

// Catch calls f on a new goroutine, and returns once the entry is next called. The
// function that it returns lets that call go on, and waits for f's result.
func (t *Trap) Catch(f func() error) (release func() error) {
	t.armed.Store(true)
	result := Go(f)
	<-t.entered
	return func() error {
		close(t.released)
		return result()
	}
}

// Failing returns a Change that makes an entry fail with code while on is set.
func Failing(entry string, code driver.Result, on *atomic.Bool) Change {
	return Intercept(func(called string) driver.Result {
		if called == entry && on.Load() {
			return code
		}
		return 0
	})
}
