package jsonio

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/cuevent/cuevent/internal/testutil/seeded"
	"github.com/cuevent/cuevent/internal/text"
)

func TestEveryByteSurvivesInEveryPlaceAndMeansNothingToATerminal(t *testing.T) {
	var s Scanner
	for c := range 256 {
		for place := range 18 {
			want := strings.Repeat("~", place) + string([]byte{byte(c)}) + strings.Repeat(" ", 17-place)
			data := AppendString(nil, want)
			require.True(t, json.Valid(data), "%q", data)
			require.Equal(t, text.Printable(string(data)), string(data))
			s.Reset(data)
			require.Equal(t, want, s.Text())
			require.NoError(t, s.End())
		}
	}
}

func TestStringsAgreeWithEncodingJSON(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		want := rapid.String().Draw(t, "text")
		var got string
		require.NoError(t, json.Unmarshal(AppendString(nil, want), &got))
		assert.Equal(t, want, got)
		data, err := json.Marshal(want)
		require.NoError(t, err)
		var s Scanner
		s.Reset(data)
		assert.Equal(t, want, s.Text())
	})
}

func TestTimesAgreeWithPackageTime(t *testing.T) {
	var s Scanner
	seeded.Check(t, func(t *rapid.T) {
		second := time.Unix(rapid.Int64Range(-6e10, 2e11).Draw(t, "second"), 0).In(time.FixedZone("", 60*rapid.IntRange(-800, 800).Draw(t, "offset")))
		for _, want := range []time.Time{second, second.UTC(), second.UTC().Add(time.Duration(rapid.IntRange(0, 2e9).Draw(t, "later")))} {
			data := AppendTime(nil, want)
			assert.Equal(t, want.Format(`"2006-01-02T15:04:05.000000000Z07:00"`), string(data))
			s.Reset(data)
			assert.True(t, want.Equal(s.Time()))
		}
	})
}
