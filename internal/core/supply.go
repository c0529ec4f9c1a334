package core

import (
	"cmp"
	"fmt"

	"github.com/cuevent/cuevent/internal/errs"
	"github.com/cuevent/cuevent/internal/freelist"
)

// A Supply keeps idle events for reuse, since creating and destroying one is slow and can stall. An
// item is a PrivateEvent, or something that has an event: a bell, or an event of a user's pool.
type Supply[T any] struct {
	idle    *freelist.List[T]
	create  func() (*T, error)          // can stall; the caller must be using the context
	destroy func(*T, ReleaseMode) error // for an item that is not kept
}

// newSupply returns a Supply that keeps at most limit idle items.
func newSupply[T any](limit int, create func() (*T, error), destroy func(*T, ReleaseMode) error) *Supply[T] {
	return &Supply[T]{freelist.New[T](limit), create, destroy}
}

// Take returns an idle item, or else creates one for a record on s. It can stall, and the caller must be using the context.
func (sup *Supply[T]) Take(s *StreamState) (*T, error) {
	if item := sup.idle.Get(); item != nil {
		return item, nil
	}
	// If a record on s has stalled, creating would too. Waiting for the turn first parks this
	// goroutine behind that record, instead of blocking a second thread in the driver.
	s.Turn.Take()
	s.Turn.End()
	return sup.create()
}

// put makes an item idle, or destroys it if the supply is full or closed.
func (sup *Supply[T]) put(item *T, mode ReleaseMode) error {
	if sup.idle.Put(item) {
		return nil
	}
	return sup.destroy(item, mode)
}

// Fill creates items until n are idle. It can stall, and the caller must be using the context.
func (sup *Supply[T]) Fill(n int) error { return sup.add(n - sup.idle.Len()) }

// add creates n more idle items.
func (sup *Supply[T]) add(n int) error {
	for range n {
		item, err := sup.create()
		if err == nil {
			err = sup.put(item, Now)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Close destroys the idle items, and has the others destroyed as they come back. It can stall, and
// returns the first failure.
func (sup *Supply[T]) Close() (first error) {
	for _, item := range sup.idle.Close() {
		first = cmp.Or(first, sup.destroy(item, Now))
	}
	return first
}

// CheckPrefill returns the error for a user's request to prefill n, unless that is from 0 to limit.
func CheckPrefill(op string, n, limit int) error {
	if n < 0 || n > limit {
		return errs.New(op, fmt.Sprintf("cannot prefill %d: the number must be from 0 to the limit of %d", n, limit))
	}
	return nil
}
