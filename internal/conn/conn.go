// Package conn is the one way from cuevent to a driver. Every call goes through a [Conn], whether
// a real library, the simulator or a user's table is behind it, so the packages above run the same
// code on all three.
//
// A Conn turns results into errors, and remembers a device fault. It also checks, before it passes
// a handle, that another library has not reset the context, because the driver crashes on a stale handle.
package conn

import (
	"math"
	"reflect"
	"sync/atomic"

	"github.com/cuevent/cuevent/driver/api"
	"github.com/cuevent/cuevent/internal/cuda"
	"github.com/cuevent/cuevent/internal/errs"
	"github.com/cuevent/cuevent/internal/stack"
	"github.com/cuevent/cuevent/loader"
)

// A Conn calls one driver on behalf of one context. The Conn that New or Open returns has no
// context, and makes the calls that need none. Any goroutine may call any method.
type Conn struct {
	*shared
	context api.RawContext
	id      uint64      // see ContextID
	fused   *fusedCalls // nil unless the driver is a real library that has them all

	fault atomic.Pointer[fault] // the first device fault that a call has given
	reset atomic.Pointer[error] // set once the context is known to have been reset
}

// shared is what all the Conns of one driver have in common.
type shared struct {
	given    api.Table // as it was given
	table    api.Table // the same, with no nil entry
	newError func(Failure) error

	// suspect is set when a call with no context gives a result that may be a fault. Each context
	// then has to find out whether it is the one that faulted.
	suspect atomic.Bool
}

// A Failure describes a driver call that has failed. Package driver makes its Error from one.
type Failure struct {
	Op    string // the CUDA function
	Code  api.Result
	Kind  error // an error of package errs that covers it, if Code alone does not say so
	Stack stack.Trace
}

// New returns a Conn that calls table, and whose failed calls give the errors that newError makes.
func New(table api.Table, newError func(Failure) error) *Conn {
	return &Conn{shared: &shared{given: table, table: fillMissing(table), newError: newError}}
}

// Open is New for a real library.
func Open(lib *loader.Library, newError func(Failure) error) (*Conn, error) {
	n := &native{lib: lib}
	table, err := n.bind()
	if err != nil {
		return nil, err
	}
	c := New(table, newError)
	c.fused = n.findFusedCalls()
	return c, nil
}

// ForContext returns a Conn of the same driver for a context.
func (c *Conn) ForContext(context api.RawContext) (*Conn, error) {
	id, r := c.table.CtxGetID(context)
	if r != cuda.Success && r != entryMissing {
		return nil, c.fail(cuda.CtxGetID, r)
	}
	bound := &Conn{shared: c.shared, context: context, fused: c.fused.forContext(context, id)}
	if r == cuda.Success {
		bound.id = id + 1
	}
	return bound, nil
}

// Table returns the table that c was made with.
func (c *Conn) Table() api.Table { return c.given }

// HasLibrary reports whether there are C functions behind c, which there are not behind the simulator.
func (c *Conn) HasLibrary() bool { return c.given.Symbol != nil }

// Context returns the handle of c's context.
func (c *Conn) Context() uintptr { return uintptr(c.context) }

// ContextID returns a number that no other context of this driver ever has, even one at the same
// address. It is 0 if the driver cannot say, as before CUDA 12.
func (c *Conn) ContextID() uint64 { return c.id }

// entryMissing is the result of an entry that was nil. No driver gives it.
const entryMissing api.Result = math.MinInt32

// fillMissing returns table with each nil entry replaced by one that gives entryMissing.
func fillMissing(table api.Table) api.Table {
	entries := reflect.ValueOf(&table).Elem()
	for i := range entries.NumField() {
		if entry := entries.Field(i); entry.IsNil() {
			results := make([]reflect.Value, entry.Type().NumOut())
			for j := range results {
				results[j] = reflect.Zero(entry.Type().Out(j))
			}
			results[len(results)-1] = reflect.ValueOf(entryMissing)
			entry.Set(reflect.MakeFunc(entry.Type(), func([]reflect.Value) []reflect.Value { return results }))
		}
	}
	return table
}

// Missing returns the error for a function that the driver does not have.
func Missing(op *cuda.Symbol) error {
	why := "the driver does not have this function"
	if op.Since != 0 {
		why += ", which needs CUDA " + cuda.FormatVersion(op.Since) + " or newer"
	}
	return errs.New(op.Name, why, errs.ErrUnsupported)
}

// call makes a call that passes a handle, unless the context has been reset.
func (c *Conn) call(op *cuda.Symbol, entry func() api.Result) error {
	if err := c.CheckReset(); err != nil {
		return err
	}
	return c.check(op, entry())
}

// get is call for an entry that also gives a value.
func get[T any](c *Conn, op *cuda.Symbol, entry func() (T, api.Result)) (value T, err error) {
	err = c.call(op, func() (r api.Result) {
		value, r = entry()
		return r
	})
	return value, err
}

// query is call for an entry that may answer "not ready", which is no error.
func (c *Conn) query(op *cuda.Symbol, entry func() api.Result) (ready bool, err error) {
	if err := c.CheckReset(); err != nil {
		return false, err
	}
	r := entry()
	if r == cuda.ErrorNotReady {
		return false, nil
	}
	return r == cuda.Success, c.check(op, r)
}

// destroy is call for an entry that destroys a handle. A reset has destroyed it already, so that is no error.
func (c *Conn) destroy(op *cuda.Symbol, entry func() api.Result) error {
	err := c.CheckReset()
	if c.WasReset() {
		return nil
	}
	return errs.Join(err, c.check(op, entry()))
}

// check returns nil for success, and otherwise the error.
func (c *Conn) check(op *cuda.Symbol, r api.Result) error {
	if r == cuda.Success {
		return nil
	}
	return c.fail(op, r)
}
