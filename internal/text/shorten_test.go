package text_test

import (
	"log/slog"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/text"
)

func TestShortenLeavesWhatFits(t *testing.T) {
	for _, s := range []string{"", "k", strings.Repeat("x", 20)} {
		assert.Equal(t, s, text.Shorten(s, 20))
		assert.Zero(t, testing.AllocsPerRun(10, func() { text.Shorten(s, 20) }))
	}
}

func TestShortenKeepsTheStartAndTellsEndsApart(t *testing.T) {
	const common = "a name that goes on and on "
	first := text.Shorten(common+"1", 20)
	assert.Regexp(t, `^a name th…[0-9a-f]{8}$`, first)
	assert.Equal(t, first, text.Shorten(common+"1", 20))
	assert.NotEqual(t, first, text.Shorten(common+"2", 20))
}

func FuzzShortenFitsAndSplitsNoCharacter(f *testing.F) {
	for room := range uint8(5) {
		for _, unit := range []string{"x", "ö", "計", "🚀", "\x80"} {
			f.Add(strings.Repeat(unit, 30), room)
		}
	}
	f.Fuzz(func(t *testing.T, s string, room uint8) {
		const tail = len("…01234567")
		most := tail + int(room)
		got := text.Shorten(s, most)
		require.LessOrEqual(t, len(got), most)
		assert.Equal(t, got, text.Shorten(got, most))
		assert.True(t, utf8.ValidString(got) || !utf8.ValidString(s), "%q", got)
		if len(s) > most {
			assert.Greater(t, len(got), most-utf8.UTFMax)
			assert.True(t, strings.HasPrefix(s, got[:len(got)-tail]), "%q", got)
		}
	})
}

type longValue int

func (n longValue) LogValue() slog.Value { return slog.StringValue(strings.Repeat("x", int(n))) }

func TestFormattedValuesAreShortened(t *testing.T) {
	assert.Len(t, text.Value(make([]int, 10_000)), 4<<10)
	fields := text.Fields([]slog.Attr{slog.Any("k", longValue(100_000))})
	require.Len(t, fields, 1)
	assert.Len(t, fields[0].Value, 16<<10)
}
