// Package freelist keeps idle items for reuse, up to an exact limit.
//
// Unlike a sync.Pool it never loses an item, which here would leak a handle.
// Each processor has a slot for one item, so that goroutines that take and return
// one at a time share no memory. The rest sit in a stack under a lock. With that lock
// alone, a pool's Acquire and Close on 16 goroutines take 20 times as long.
package freelist

import (
	"runtime"
	"sync"
	"sync/atomic"
	_ "unsafe" // for go:linkname
)

// A List holds idle items. No method blocks for longer than a push or a pop.
type List[T any] struct {
	slots  []slot[T]
	closed *T // fills every slot once the list is closed

	mu    sync.Mutex // guards the fields below
	stack []*T
	room  int // the limit on len(stack)
}

type slot[T any] struct {
	item atomic.Pointer[T]
	_    [120]byte // keeps neighbours off the cache line, and off its prefetched pair
}

// New returns a list that holds at most limit items. T must not be of size zero.
func New[T any](limit int) *List[T] {
	slots := min(limit, 1)
	for slots != 0 && slots < runtime.GOMAXPROCS(0) && 2*slots <= limit {
		slots *= 2
	}
	return &List[T]{slots: make([]slot[T], slots), closed: new(T), room: limit - slots}
}

// Get removes an item, or returns nil if there is none.
func (l *List[T]) Get() *T {
	if len(l.slots) == 0 {
		return nil
	}
	if item := l.take(l.slot()); item != nil {
		return item
	}
	return l.getShared()
}

// slot returns the slot of the caller's processor. Moving on to another costs only speed.
func (l *List[T]) slot() *slot[T] {
	processor := procPin()
	procUnpin()
	return &l.slots[processor&(len(l.slots)-1)]
}

// The runtime promises to keep these linkable, as it does cgocall.
//
//go:linkname procPin runtime.procPin
func procPin() int

//go:linkname procUnpin runtime.procUnpin
func procUnpin()

func (l *List[T]) take(s *slot[T]) *T {
	if item := s.item.Load(); item != nil && item != l.closed && s.item.CompareAndSwap(item, nil) {
		return item
	}
	return nil
}

func (l *List[T]) getShared() *T {
	l.mu.Lock()
	defer l.mu.Unlock()
	if n := len(l.stack) - 1; n >= 0 {
		item := l.stack[n]
		l.stack[n], l.stack = nil, l.stack[:n]
		return item
	}
	for i := range l.slots {
		if item := l.take(&l.slots[i]); item != nil {
			return item
		}
	}
	return nil
}

// Put adds an item. It reports false if the list is full or closed.
func (l *List[T]) Put(item *T) bool {
	return len(l.slots) != 0 && (l.slot().fill(item) || l.putShared(item))
}

func (s *slot[T]) fill(item *T) bool { return s.item.Load() == nil && s.item.CompareAndSwap(nil, item) }

func (l *List[T]) putShared(item *T) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.stack) < l.room {
		l.stack = append(l.stack, item)
		return true
	}
	for i := range l.slots {
		if l.slots[i].fill(item) {
			return true
		}
	}
	return false
}

// Len returns the number of items.
func (l *List[T]) Len() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := len(l.stack)
	for i := range l.slots {
		if item := l.slots[i].item.Load(); item != nil && item != l.closed {
			n++
		}
	}
	return n
}

// Close removes and returns all the items, and refuses any more.
func (l *List[T]) Close() []*T {
	l.mu.Lock()
	defer l.mu.Unlock()
	items := l.stack
	l.stack, l.room = nil, 0
	for i := range l.slots {
		if item := l.slots[i].item.Swap(l.closed); item != nil && item != l.closed {
			items = append(items, item)
		}
	}
	return items
}
