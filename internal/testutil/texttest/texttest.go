// Package texttest holds the awkward input with which every output is tested.
package texttest

import (
	"errors"
	"log/slog"
	"math"
)

// Awkward means something to HTML, JSON, a terminal and a bidirectional layout,
// and is not valid UTF-8. Shown is how every output must spell it.
const (
	Awkward = "\"'</script><!--<img src=x onerror=alert(1)>&lt;\n\t\x00\x1b[2J\u009b\u202e\u2028\xff計"
	Shown   = `"'</script><!--<img src=x onerror=alert(1)>&lt;\n\t\x00\x1b[2J\u009b\u202e\u2028\xff計`
)

// Attrs returns attributes that an encoder refuses or misreads as they are.
// Besides those in [ShownAttrs] there is "valuer", whose LogValue panics.
func Attrs() []slog.Attr {
	return []slog.Attr{
		slog.String(Awkward, Awkward),
		slog.Float64("nan", math.NaN()),
		slog.Float64("inf", math.Inf(-1)),
		slog.Uint64("huge", math.MaxUint64),
		slog.Group("group", slog.String("inner", Awkward)),
		slog.Any("valuer", Panicker{}),
	}
}

// ShownAttrs returns how every output must spell [Attrs].
func ShownAttrs() map[string]string {
	return map[string]string{
		Shown:         Shown,
		"nan":         "NaN",
		"inf":         "-Inf",
		"huge":        "18446744073709551615",
		"group.inner": Shown,
	}
}

// Panicker is an error and a [slog.LogValuer] whose methods panic.
type Panicker struct{}

// Error panics.
func (Panicker) Error() string { panic(Awkward) }

// LogValue panics.
func (Panicker) LogValue() slog.Value { panic(Awkward) }

// ErrFull is the error of [FullDisk].
var ErrFull = errors.New("disk full")

// FullDisk is a writer that always fails.
type FullDisk struct{}

// Write returns [ErrFull].
func (FullDisk) Write([]byte) (int, error) { return 0, ErrFull }
