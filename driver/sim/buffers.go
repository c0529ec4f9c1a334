package sim

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/driver/sim/internal/race"
)

// mostPieces is how many slices, pointers and maps one buffer may be made of.
const mostPieces = 1 << 16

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
	write bool
	uses  []race.Use

	pieces   int            // how many slices, pointers and maps it has come to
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

// walk adds the memory that v refers to. The bytes of v itself have been added already, unless it is a copy.
func (w *bufferWalk) walk(v reflect.Value) error {
	if neverBuffers[v.Type()] {
		return nil
	}
	switch v.Kind() {
	case reflect.Slice, reflect.Map:
		return w.follow(v, v.Len())
	case reflect.Pointer:
		if !v.IsNil() {
			return w.follow(v, 1)
		}
	case reflect.Interface:
		if !v.IsNil() {
			return w.whole(v.Elem())
		}
	case reflect.Array:
		return w.elements(v)
	case reflect.Struct:
		return w.fields(v)
	case reflect.Uintptr, reflect.UnsafePointer:
		if !v.IsZero() {
			return errAddress
		}
	case reflect.Uint64: // in memory this is data, but in a copy it may be a CUdeviceptr
		if !v.CanAddr() && !v.IsZero() {
			return errAddress
		}
	}
	return nil
}

// follow adds the elements of a slice, a pointer or a map, and what they refer to.
func (w *bufferWalk) follow(v reflect.Value, length int) error {
	w.pieces++
	element := v.Type().Elem()
	switch {
	case w.pieces > mostPieces:
		return errPieces
	case length == 0:
		return nil
	case element.Size() == 0:
		return errNoBytes
	case v.Kind() != reflect.Map:
		from := uint64(v.Pointer())
		bytes := race.Range{From: from, To: from + uint64(length)*uint64(element.Size())}
		w.uses = append(w.uses, race.Use{Range: bytes, Write: w.write, Buffer: v.UnsafePointer()})
		if !canRefer(element) {
			return nil
		}
	}

	key := piece{v.Pointer(), length, v.Type()}
	if w.followed[key] {
		return nil
	}
	if w.followed == nil {
		w.followed = map[piece]bool{}
	}
	w.followed[key] = true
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
	if !canRefer(v.Type().Elem()) {
		return nil
	}
	for i := range v.Len() {
		if err := w.walk(v.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

// fields walks a struct, whose slices are all taken for its buffer. A pointer, a map or an interface among other
// fields may as well lead to something that many buffers share, such as their allocator. To follow it could make up
// a race, and to leave it out could hide one, so it is refused.
func (w *bufferWalk) fields(v reflect.Value) error {
	for i := range v.NumField() {
		f := v.Field(i)
		doubtful := f.Kind() == reflect.Pointer || f.Kind() == reflect.Map || f.Kind() == reflect.Interface
		if doubtful && v.NumField() > 1 && !f.IsNil() && canRefer(f.Type()) {
			return fmt.Errorf("the field %s of %s may or may not be part of the buffer: give the fields that are", v.Type().Field(i).Name, v.Type())
		}
		if err := w.walk(f); err != nil {
			return err
		}
	}
	return nil
}

// canRefer reports whether a value of type t can lead to memory that work might use.
func canRefer(t reflect.Type) bool {
	if neverBuffers[t] {
		return false
	}
	switch t.Kind() {
	case reflect.Slice, reflect.Pointer, reflect.Map, reflect.Interface, reflect.Uintptr, reflect.UnsafePointer:
		return true
	case reflect.Array:
		return canRefer(t.Elem())
	case reflect.Struct:
		for i := range t.NumField() {
			if canRefer(t.Field(i).Type) {
				return true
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
