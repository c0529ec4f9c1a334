package rig

import (
	"context"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cuevent/cuevent/driver"
)

// AssertUnusable calls every method of v, a pointer to a wrapper that is nil, zero
// or closed. None may panic, and each that returns an error must give ErrClosed.
func AssertUnusable(t *testing.T, v any, except ...string) {
	t.Helper()
	value := reflect.ValueOf(v)
	for i := range value.NumMethod() {
		method, name := value.Method(i), value.Type().Method(i).Name
		if slices.Contains(except, name) {
			continue
		}
		signature := method.Type()
		var args []reflect.Value
		for j := range signature.NumIn() {
			switch {
			case signature.IsVariadic() && j == signature.NumIn()-1:
			case signature.In(j) == reflect.TypeFor[context.Context]():
				args = append(args, reflect.ValueOf(t.Context()))
			default:
				args = append(args, reflect.Zero(signature.In(j)))
			}
		}
		for _, result := range method.Call(args) {
			if result.Type() == reflect.TypeFor[error]() {
				err, _ := result.Interface().(error)
				assert.ErrorIs(t, err, driver.ErrClosed, "%T.%s", v, name)
			}
		}
	}
}
