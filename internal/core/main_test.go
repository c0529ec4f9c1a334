package core_test

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/cuevent/cuevent/driver/api"
	"github.com/cuevent/cuevent/internal/conn"
	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/cuda"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is a driver that has one raw context, and keeps a list of what is done to it.
type rig struct {
	t         *testing.T
	driver    *core.Driver
	contextID atomic.Uint64 // a new one stands for a new context at the same address
	lastEvent atomic.Uintptr

	// A test sets these before anything runs in the background.
	stalls  map[string]time.Duration
	failing map[string]bool

	mu   sync.Mutex // guards done
	done []string
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t}
	table := api.Table{
		CtxGetID: func(api.RawContext) (uint64, api.Result) { return r.contextID.Load(), cuda.Success },
		EventCreate: func(api.RawContext, uint32) (api.RawEvent, api.Result) {
			return api.RawEvent(r.lastEvent.Add(1)), r.do("create")
		},
		EventDestroy: func(api.RawContext, api.RawEvent) api.Result { return r.do("destroy") },
		MemHostAlloc: func(api.RawContext, int) (api.HostWords, api.Result) { return api.HostWords{}, r.do("allocate") },
		MemFreeHost:  func(api.RawContext, uintptr) api.Result { return r.do("free") },
	}
	r.driver = core.NewDriver(conn.New(table, func(f conn.Failure) error { return errors.New(f.Op + " failed") }))
	return r
}

func inBubble(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) { test(t, newRig(t)) })
}

// do adds to the list, after any stall.
func (r *rig) do(what string) api.Result {
	time.Sleep(r.stalls[what])
	r.mu.Lock()
	defer r.mu.Unlock()
	r.done = append(r.done, what)
	if r.failing[what] {
		return cuda.ErrorOutOfMemory
	}
	return cuda.Success
}

// soFar returns the list.
func (r *rig) soFar() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.done)
}

// atRest returns the list once the background has done all that it will.
func (r *rig) atRest() []string {
	time.Sleep(100 * time.Millisecond)
	synctest.Wait()
	return r.soFar()
}

// A step adds its name to the list when it is closed.
type step struct {
	r    *rig
	name string
}

func (s *step) Close() error {
	if s.r.do(s.name) != cuda.Success {
		return errors.New(s.name + " failed")
	}
	return nil
}

// open wraps the raw context. Unless role is Borrowed, the list gets "release" when that is given up.
func (r *rig) open(role core.Role) (ctx *core.Context, c *core.ContextState) {
	opened := core.OpenedContext{Raw: 0xc0}
	if role != core.Borrowed {
		opened.Release = (&step{r, "release"}).Close
	}
	ctx, err := r.driver.WrapContext(opened)
	require.NoError(r.t, err)
	require.NoError(r.t, ctx.Use("test", func(state *core.ContextState) error {
		c = state
		return nil
	}))
	return ctx, c
}

// state returns the state of a context that never ends.
func (r *rig) state() *core.ContextState {
	ctx, c := r.open(core.Created)
	c.AddRef(core.OpenRef)
	require.NoError(r.t, ctx.Close())
	return c
}

// perContext returns a PerContext whose values are steps with this name.
func (r *rig) perContext(name string, closeLast bool) *core.PerContext[*step] {
	return &core.PerContext[*step]{CloseLast: closeLast, New: func(*core.ContextState) *step { return &step{r, name} }}
}

// openWatched is open for a context whose two steps show in the list, as "first" and "second".
func (r *rig) openWatched(role core.Role) (*core.Context, *core.ContextState) {
	ctx, c := r.open(role)
	r.perContext("second", true).Of(c)
	r.perContext("first", false).Of(c)
	return ctx, c
}

// event wraps a raw event that the list does not show as created.
func (r *rig) event(ctx *core.Context, role core.Role) *core.Event {
	e, err := core.NewEvent("test", ctx, role, 0, func(*conn.Conn) (uintptr, error) { return r.lastEvent.Add(1), nil })
	require.NoError(r.t, err)
	return e
}

func clone(t *testing.T, e *core.Event) *core.Event {
	clone, err := e.Clone()
	require.NoError(t, err)
	return clone
}

// start calls f on a new goroutine. The channel has one entry once f has returned.
func start(f func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- f() }()
	return result
}
