package core_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/errs"
)

func TestABlockIsAllocatedOnceAndFreedOnlyIfItWas(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.stalls, r.failing = map[string]time.Duration{"allocate": time.Second}, map[string]bool{"allocate": true}
		block := core.NewWordBlock(r.state(), 4)
		require.Error(t, block.Allocate())
		require.NoError(t, block.Close())
		assert.Equal(t, []string{"allocate"}, r.soFar())

		r.failing = nil
		beside := start(block.Allocate)
		require.NoError(t, block.Allocate())
		require.NoError(t, <-beside)
		assert.ErrorIs(t, block.AllocateToRead(), errs.ErrUnsupported, "the rig's words have no Load")
		require.NoError(t, block.Close())
		assert.Equal(t, []string{"allocate", "allocate", "free"}, r.soFar())
	})
}

// A stream may still have a wait or a write queued on a word that has just been given back.
func TestTheWordThatHasBeenUnusedLongestIsTakenFirst(t *testing.T) {
	block := core.NewWordBlock(newRig(t).state(), 4)
	takeUpTo := func(n int) (words []int) {
		for range n {
			if word, ok := block.TakeWord(); ok {
				words = append(words, word)
			}
		}
		return words
	}
	assert.Equal(t, []int{0, 1, 2}, takeUpTo(3))
	block.GiveBackWord(2)
	block.GiveBackWord(0)
	assert.Equal(t, []int{3, 2, 0}, takeUpTo(10))
}
