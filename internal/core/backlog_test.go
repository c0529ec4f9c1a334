package core_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/core"
)

type entry struct {
	number   int
	finished bool
	asked    *int
}

func (e *entry) Finished() bool {
	*e.asked++
	return e.finished
}

func TestABacklogKeepsItsOrderAndStaysSmallAndCheapInAnyOrderOfFinishing(t *testing.T) {
	const added, mostUnfinished = 5000, 63
	var random *rand.Rand
	for name, next := range map[string]func() int{
		"oldest first":          func() int { return 0 },
		"newest first":          func() int { return mostUnfinished - 1 },
		"any":                   func() int { return random.IntN(mostUnfinished) },
		"any behind a slow one": func() int { return 1 + random.IntN(mostUnfinished-1) },
	} {
		random = rand.New(rand.NewPCG(1, 2))
		var (
			backlog    core.Backlog[*entry]
			unfinished []*entry
			asked      int
		)
		for number := range added {
			if len(unfinished) == mostUnfinished {
				i := next()
				unfinished[i].finished = true
				unfinished = slices.Delete(unfinished, i, i+1)
			}
			e := &entry{number: number, asked: &asked}
			unfinished = append(unfinished, e)
			backlog.Add(e)

			listed := backlog.SkipFinished()
			require.Same(t, unfinished[0], listed[0], name)
			require.LessOrEqual(t, cap(listed), 5*mostUnfinished, name)
			if number%100 == 0 {
				require.Equal(t, unfinished, slices.DeleteFunc(slices.Clone(listed), func(e *entry) bool { return e.finished }), name)
			}
		}
		assert.Less(t, asked, 5*added, name)
	}
}

func TestABacklogKeepsNoEntryThatItHasSkipped(t *testing.T) {
	var backlog core.Backlog[*entry]
	e := &entry{asked: new(int)}
	backlog.Add(e)
	storage := backlog.SkipFinished()
	e.finished = true
	assert.Empty(t, backlog.SkipFinished())
	assert.Equal(t, []*entry{nil}, storage)
}
