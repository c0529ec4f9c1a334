package text

import (
	"fmt"
	"reflect"
)

// maxFormatted bounds the work of Format. Each element or field of a value counts as one, and a string as its length.
const maxFormatted = 16 << 10

// Format is fmt.Sprint for a value of any size. Of a slice that is too long it gives the start, and of any other value that
// is too large, or that holds itself, only the type. whole is then false. A panic in an Error or String method becomes part of the text.
func Format(v any) (s string, whole bool) {
	value := reflect.ValueOf(v)
	if value.Kind() == reflect.String || isSmall(value) {
		return fmt.Sprint(v), true
	}
	for value.Kind() == reflect.Slice && value.Len() > 1 {
		if value = value.Slice(0, min(value.Len()/2, MaxName)); isSmall(value) {
			return fmt.Sprint(value.Interface()) + "…", false
		}
	}
	return fmt.Sprintf("(a %T that is too large to show)", v), false
}

func isSmall(v reflect.Value) bool {
	if v.Kind() == reflect.Pointer && !formatsItself(v) { // fmt follows only the outermost pointer
		v = v.Elem()
	}
	return roomAfter(v, maxFormatted) >= 0
}

// roomAfter visits the parts of v that fmt would, and takes their count from room. It stops once that is negative.
func roomAfter(v reflect.Value, room int) int {
	room--
	if room < 0 || !v.IsValid() || formatsItself(v) {
		return room
	}
	switch v.Kind() {
	case reflect.String:
		room -= v.Len()
	case reflect.Interface:
		room = roomAfter(v.Elem(), room)
	case reflect.Struct:
		for i := 0; i < v.NumField() && room >= 0; i++ {
			room = roomAfter(v.Field(i), room)
		}
	case reflect.Slice, reflect.Array:
		for i := 0; i < v.Len() && room >= 0; i++ {
			room = roomAfter(v.Index(i), room)
		}
	case reflect.Map:
		for entry := v.MapRange(); room >= 0 && entry.Next(); {
			room = roomAfter(entry.Value(), roomAfter(entry.Key(), room))
		}
	}
	return room
}

// formatsItself reports whether fmt would call a method of v, and so not look inside it.
func formatsItself(v reflect.Value) bool {
	t := v.Type()
	return v.CanInterface() && t.NumMethod() > 0 &&
		(t.Implements(reflect.TypeFor[error]()) || t.Implements(reflect.TypeFor[fmt.Stringer]()) || t.Implements(reflect.TypeFor[fmt.Formatter]()))
}
