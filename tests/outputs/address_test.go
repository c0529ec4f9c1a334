package outputs

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/cuevent/cuevent/profile"
)

// These are cases of TestPage, on what follows the # of its address.

func keepsTheViewInTheAddress(t *testing.T, b *browser) {
	b.show(service())
	seen := func() string { return b.text("#range, #slowest h2, #notices li") + b.details() }
	x, y := b.point("compute", 0, 0.3)
	var before []string
	for _, step := range [][]any{{"wheel", -500}, {"press", "+"}, {"click", "#slowest .lead"}, {"click", "#host-stats button"}} {
		before = append(before, seen())
		b.do("move", x, y)
		b.do(step...)
		assert.NotContains(t, before, seen())
	}
	address, last := ask[string](b, "address"), seen()
	for i := range before {
		b.do("back")
		assert.Equal(t, before[len(before)-1-i], seen())
	}
	b.do("open", address)
	assert.Equal(t, last, seen())

	x, y = b.point("compute", 0, 0.3)
	b.do("drag", x, y, x+200)
	b.do("settle")
	dragged := seen()
	b.do("open", ask[string](b, "address"))
	assert.Equal(t, dragged, seen())
}

func keepsAnAddressAsRecordsLeave(t *testing.T, b *browser) {
	r, added := profile.NewRecorder(100), time.Duration(0)
	add := func(n int) {
		for range n {
			added++
			rec := span("compute", "step", added*ms, added*ms+900*µs)
			rec.ID = uint64(added)
			r.Handle(t.Context(), rec)
		}
	}
	add(100)
	b.serve(r)
	b.do("edit", "#50500-60500")
	x, y := b.point("compute", 0, 0.2)
	b.do("clickAt", x, y, 1)
	assert.Contains(t, b.details(), "|span ID|53")
	clock := b.text("#clock")

	add(30)
	b.do("refresh")
	assert.Empty(t, b.text("#notices li"))
	assert.Equal(t, []string{clock, "20.5ms to 30.5ms"}, []string{b.text("#clock"), b.text("#range")})
	assert.Contains(t, b.details(), "|span ID|53")

	add(25)
	b.do("refresh")
	assert.Equal(t, []string{
		"This range had 11 spans when the address was made. Older records have left, and it has 6 now.",
		"The span in the address is not among the records kept.",
	}, b.texts("#notices li"))

	add(100)
	b.do("refresh")
	assert.Contains(t, b.text("#notices li"), "from 2026-01-02 03:04:05.051480 UTC, is outside the records kept")
}

func explainsBadAddresses(t *testing.T, b *browser) {
	b.show(everyKind())
	for fragment, want := range map[string]string{
		"#300-100": "cannot be read", "#%zz": "cannot be read", "#at=noon&range=1_2": "cannot be read", "#range=0_1e99": "cannot be read",
		"#5000-6000": "outside the records kept", "#span=x": "not among the records",
		"#at=2025-01-02T03:04:05Z&span=0_400": "not among the records", // an id of another process
	} {
		b.do("edit", fragment)
		assert.Contains(t, b.text("#notices li"), want, fragment)
		assert.Equal(t, "0 to 1ms", b.text("#range"), fragment)
	}
}

func readsAnAddressAfterARestart(t *testing.T, b *browser) {
	b.show(family())
	b.do("click", "#slowest .lead")
	b.do("press", "+")
	_, fragment, _ := strings.Cut(ask[string](b, "address"), "#")

	again := span("compute", "health", time.Hour, time.Hour+ms)
	again.ID = 1
	for _, restarted := range []*profile.Recorder{recorderOf(10), recorderOf(10, again)} {
		b.do("open", fileURL(savedPage(t, restarted))+"#"+fragment)
		assert.Regexp(t, `^The range in the address, from 2026-01-02 03:04:05\.000\d+ UTC, is outside the records kept.*\|The span .* not among`, b.text("#notices li"))
	}
}
