package text_test

import (
	"io/fs"
	"log/slog"
	"math"
	"slices"
	"strconv"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/texttest"
	"github.com/cuevent/cuevent/internal/text"
)

func TestPrintableEscapesOnlyWhatIsNotText(t *testing.T) {
	assert.Equal(t, texttest.Shown, text.Printable(texttest.Awkward))
	for _, s := range []string{"", `C:\dir "x"`, "größe 計算 🚀 \ufffd"} {
		assert.Equal(t, s, text.Printable(s))
		assert.Zero(t, testing.AllocsPerRun(10, func() { text.Printable(s) }))
	}
}

func FuzzPrintableGivesStableGraphicText(f *testing.F) {
	f.Add(texttest.Awkward)
	f.Add("\xe8\xa8")
	f.Fuzz(func(t *testing.T, s string) {
		got := text.Printable(s)
		require.True(t, utf8.ValidString(got))
		for _, r := range got {
			require.True(t, strconv.IsGraphic(r), "%U", r)
		}
		require.Equal(t, got, text.Printable(got))
	})
}

func TestValueSurvivesBrokenErrors(t *testing.T) {
	assert.Equal(t, "<nil>", text.Value((*fs.PathError)(nil)))
	assert.Contains(t, text.Value(texttest.Panicker{}), texttest.Shown)
}

func TestDurationKeepsFourDigits(t *testing.T) {
	for d, want := range map[time.Duration]string{
		0:             "0s",
		1234:          "1.234µs",
		123456:        "123.5µs",
		-123456:       "-123.5µs",
		999_990:       "1ms",
		1_234_567_890: "1.235s",
		math.MaxInt64: "2562047h47m16.854775807s",

		30*time.Hour + 1400*time.Millisecond: "30h0m1s",
	} {
		assert.Equal(t, want, text.Duration(d))
	}
}

func TestFieldsKeepNumbersAndFollowSlogRules(t *testing.T) {
	assert.Equal(t, []text.Field{
		{"ok", true}, {"n", int64(-3)}, {"u", int64(4)}, {"f", 0.5}, {"d", "1.5s"},
		{"t", "1970-01-01T00:00:01Z"}, {"nil", "<nil>"}, {"(unnamed)", "v"},
		{"inlined", int64(1)}, {"a.b.c", "[1 2]"},
	}, text.Fields([]slog.Attr{
		slog.Bool("ok", true), slog.Int("n", -3), slog.Uint64("u", 4), slog.Float64("f", 0.5),
		slog.Duration("d", 1500*time.Millisecond), slog.Time("t", time.Unix(1, 0).UTC()),
		slog.Any("nil", nil), slog.String("", "v"), {}, slog.Group("empty"),
		slog.Group("", "inlined", 1), slog.Group("a", slog.Group("b", "c", []int{1, 2})),
	}))
}

func TestAwkwardAttributesBecomeStrings(t *testing.T) {
	got := map[string]string{}
	for _, f := range text.Fields(texttest.Attrs()) {
		got[f.Key] = f.Value.(string)
	}
	assert.Subset(t, got, texttest.ShownAttrs())
	assert.Contains(t, got["valuer"], `LogValue panicked\n`)
}

// endless is a group that holds itself so many times.
type endless int

func (e endless) LogValue() slog.Value {
	return slog.GroupValue(slices.Repeat([]slog.Attr{slog.Any("x", e)}, int(e))...)
}

func TestEndlessGroupsAreCutAndSaySo(t *testing.T) {
	assert.Equal(t, []text.Field{{"x.x.x.x.x.x.x.x.x", "(nested too deeply)"}},
		text.Fields([]slog.Attr{slog.Any("x", endless(1))}))

	wide := text.Fields([]slog.Attr{slog.Any("x", endless(100))})
	require.Len(t, wide, 129)
	assert.Equal(t, "(truncated)", wide[128].Key)
}
