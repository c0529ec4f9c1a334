package stress

import (
	"slices"

	"pgregory.net/rapid"
)

// evenly is rapid.SampledFrom without its bias.
func evenly[T any](values ...T) *rapid.Generator[T] {
	return rapid.Custom(func(t *rapid.T) T {
		n := 0
		for range 10 {
			if n *= 2; rapid.Bool().Draw(t, "bit") {
				n++
			}
		}
		return values[n%len(values)]
	})
}

// pick favours the newest, and skips the step if there is none. It draws an index,
// so that rapid keeps nothing from being collected.
func pick[T any](t *rapid.T, from []T) T {
	if len(from) == 0 {
		t.SkipNow()
	}
	return from[len(from)-1-rapid.IntRange(0, len(from)-1).Draw(t, "age")]
}

// prefer is pick, but seven times in eight from those that are fit.
func prefer[T any](t *rapid.T, from []T, fit func(T) bool) T {
	if evenly(true, true, true, true, true, true, true, false).Draw(t, "fit") {
		from = those(from, fit)
	}
	return pick(t, from)
}

// choose runs one of several variants of a step.
func choose(t *rapid.T, variants ...func()) {
	variants[rapid.IntRange(0, len(variants)-1).Draw(t, "variant")]()
}

func those[T any](from []T, fit func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(from), func(v T) bool { return !fit(v) })
}

func remove[T comparable](from *[]T, v T) {
	*from = those(*from, func(other T) bool { return other != v })
}
