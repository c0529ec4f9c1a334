package sim

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/driver/sim/internal/race"
)

const (
	mostPieces     = 1 << 16 // how many slices, pointers and maps one buffer may be made of
	mostDimensions = 8       // the length up to which a slice of integers may be a shape
)

// Why a value cannot stand for memory.
var (
	errAddress = errors.New("an address does not say where its buffer ends: use ReadsAt or WritesAt")
	errCopy    = errors.New("a copy of a value, or a handle, is no buffer: give a slice or a pointer to data, or for an address use ReadsAt or WritesAt")
	errNil     = errors.New("it is nil")
	errNoBytes = errors.New("a value of size zero has no address of its own: give something that has bytes")
	errPieces  = fmt.Errorf("it has more than %d slices, pointers and maps", mostPieces)
)

// A bufferWalk finds the bytes that a value stands for.
type bufferWalk struct {
	like race.Use // what the next use will be, apart from its bytes
	uses []race.Use

	pieces   int            // how many slices, pointers and maps it has come to
	buffers  int            // how many of them were neither nil nor a shape
	followed map[piece]bool // those whose contents it has walked, since they may lead back to themselves
}

type piece struct {
	address uintptr
	length  int
	of      reflect.Type
}

// whole walks a value that must lead to some memory by itself, since it is a copy: the argument of Reads or Writes,
// or what an interface or a map holds.
func (w *bufferWalk) whole(v reflect.Value) error {
	if !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return errNil
	}
	before := w.pieces
	if err := w.walk(v); err != nil || w.pieces > before {
		return err
	}
	return errCopy
}

// walk adds the memory that v refers to, and the data in v itself unless it is a copy. Pointers and the headers of
// slices and strings are not data: the host may give them new values as soon as it has queued the work.
func (w *bufferWalk) walk(v reflect.Value) error {
	switch v.Kind() {
	case reflect.Slice, reflect.Map:
		return w.follow(v, v.Len())
	case reflect.Pointer:
		if v.IsNil() || neverBuffers[v.Type()] {
			return nil
		}
		return w.follow(v, 1)
	case reflect.Interface:
		if v.IsNil() {
			return nil
		}
		return w.whole(v.Elem())
	case reflect.String:
		return nil
	case reflect.Struct:
		if neverBuffers[v.Type()] {
			return nil
		}
		return w.fields(v)
	case reflect.Array:
		if canRefer(v.Type()) {
			return w.elements(v)
		} else if !v.CanAddr() && v.Len() > 0 {
			return errCopy
		}
	case reflect.Uintptr, reflect.UnsafePointer:
		if !v.IsZero() {
			return errAddress
		}
	case reflect.Uint64: // in memory this is data, but in a copy it may be a CUdeviceptr
		if !v.CanAddr() && !v.IsZero() {
			return errAddress
		}
	}
	if v.CanAddr() && v.Type().Size() > 0 {
		w.add(v.Addr(), 1)
	}
	return nil
}

// add makes a use of the elements of a slice or a pointer.
func (w *bufferWalk) add(v reflect.Value, length int) {
	u, from := w.like, uint64(v.Pointer())
	u.Range, u.Buffer = race.Range{From: from, To: from + uint64(length)*uint64(v.Type().Elem().Size())}, v.UnsafePointer()
	w.uses = append(w.uses, u)
}

// follow adds the elements of a slice, a pointer or a map, and what they refer to.
func (w *bufferWalk) follow(v reflect.Value, length int) error {
	w.pieces++
	if !v.IsNil() && !w.like.Shape {
		w.buffers++
	}
	element := v.Type().Elem()
	switch {
	case w.pieces > mostPieces:
		return errPieces
	case length == 0:
		return nil
	case element.Size() == 0:
		return errNoBytes
	case v.Kind() != reflect.Map && !canRefer(element):
		w.add(v, length)
		return nil
	}

	key := piece{v.Pointer(), length, v.Type()}
	if w.followed[key] {
		return nil
	}
	if w.followed == nil {
		w.followed = map[piece]bool{}
	}
	w.followed[key] = true

	first, buffers := len(w.uses), w.buffers
	if err := w.contents(v); err != nil || w.buffers > buffers || v.Kind() == reflect.Map {
		return err
	}
	// The elements lead to no buffer, so the program must be letting them stand for one, with all their bytes.
	shapes := slices.DeleteFunc(w.uses[first:], func(u race.Use) bool { return !u.Shape })
	w.uses = w.uses[:first+len(shapes)]
	w.add(v, length)
	return nil
}

// contents walks the elements of a slice, a pointer or a map.
func (w *bufferWalk) contents(v reflect.Value) error {
	switch v.Kind() {
	case reflect.Pointer:
		return w.walk(v.Elem())
	case reflect.Slice:
		return w.elements(v)
	}
	for entry := v.MapRange(); entry.Next(); {
		if err := w.whole(entry.Value()); err != nil {
			return err
		}
	}
	return nil
}

func (w *bufferWalk) elements(v reflect.Value) error {
	w.uses = slices.Grow(w.uses, min(v.Len(), mostPieces))
	for i := range v.Len() {
		if err := w.walk(v.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

// fields walks a struct, whose slices are all taken for its buffer. That may be more than the work uses, so a race
// names the field. A pointer, a map or an interface among other fields may as well lead to something that many
// buffers share, such as their allocator. To follow it could make up a race, and to leave it out could hide one, so
// it is refused.
func (w *bufferWalk) fields(v reflect.Value) error {
	defer func(outer race.Use) { w.like = outer }(w.like)
	hasData := hasData(v)
	for i := range v.NumField() {
		f := v.Field(i)
		w.like.Shape = hasData && mayBeShape(f)
		if v.NumField() > 1 {
			w.like.Field = v.Type().Field(i).Name
		}
		doubtful := f.Kind() == reflect.Pointer || f.Kind() == reflect.Map || f.Kind() == reflect.Interface
		if doubtful && v.NumField() > 1 && !f.IsNil() && canRefer(f.Type()) {
			return fmt.Errorf("the field %s of %s may or may not be part of the buffer: give the fields that are", w.like.Field, v.Type())
		}
		if err := w.walk(f); err != nil {
			return err
		}
	}
	return nil
}

// mayBeShape reports whether v looks like a tensor's shape or strides.
func mayBeShape(v reflect.Value) bool {
	if v.Kind() != reflect.Slice || v.Len() == 0 || v.Len() > mostDimensions {
		return false
	}
	element := v.Type().Elem().Kind()
	return element == reflect.Int || element == reflect.Int64
}

// hasData reports whether a struct has a slice or an array that a shape could describe.
func hasData(v reflect.Value) bool {
	for i := range v.NumField() {
		if f := v.Field(i); f.Kind() == reflect.Array || f.Kind() == reflect.Slice && !mayBeShape(f) {
			return true
		}
	}
	return false
}

// canRefer reports whether a value of type t can lead to memory that work might use.
func canRefer(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Slice, reflect.Map, reflect.Interface, reflect.Uintptr, reflect.UnsafePointer:
		return true
	case reflect.Pointer:
		return !neverBuffers[t]
	case reflect.Array:
		return canRefer(t.Elem())
	case reflect.Struct:
		for i := range t.NumField() {
			if canRefer(t.Field(i).Type) {
				return !neverBuffers[t]
			}
		}
	}
	return false
}

// neverBuffers has the types in which a buffer may note where it belongs, or when it was made.
var neverBuffers = map[reflect.Type]bool{
	reflect.TypeFor[*driver.Context](): true,
	reflect.TypeFor[*driver.Stream]():  true,
	reflect.TypeFor[*GPU]():            true,
	reflect.TypeFor[time.Time]():       true,
}
