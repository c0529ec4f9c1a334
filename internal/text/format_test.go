package text_test

import (
	"fmt"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/cuevent/cuevent/internal/text"
)

type node struct {
	next  *node
	large *[1 << 20]byte
}

type counted []int

func (c counted) String() string { return fmt.Sprint(len(c), " items") }

func TestFormatIsSprintForWhatIsNotTooLarge(t *testing.T) {
	ring := &node{large: new([1 << 20]byte)}
	ring.next = ring
	for _, v := range []any{
		nil, 1, (*node)(nil), ring, []any{nil, time.Second}, map[string][]int{"a": {1}}, big.NewInt(7), make(counted, 1<<20), []counted{make(counted, 1<<20)},
		strings.Repeat("x", 1<<20),
	} {
		s, whole := text.Format(v)
		assert.True(t, whole && s == fmt.Sprint(v), "%T", v)
	}
}

func TestFormatGivesTheStartOrTheTypeOfWhatIsTooLarge(t *testing.T) {
	loop := []any{nil}
	loop[0] = loop
	for want, v := range map[string]any{
		fmt.Sprint(make([]int, 1024)) + "…":                            make([]int, 1<<20),
		"(a []interface {} that is too large to show)":                 loop,
		"(a *[1048576]uint8 that is too large to show)":                new([1 << 20]byte),
		"(a map[int]string that is too large to show)":                 map[int]string{0: strings.Repeat("x", 1<<20)},
		"(a struct { c text_test.counted } that is too large to show)": struct{ c counted }{make(counted, 1<<20)},
	} {
		s, whole := text.Format(v)
		assert.Equal(t, want, s)
		assert.False(t, whole)
	}
}
