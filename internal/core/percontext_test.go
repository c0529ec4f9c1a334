package core_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/core"
)

func TestAllTheWrappersOfAContextShareOneValueThatEndsWithTheLast(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		p := r.perContext("value", false)
		one, c := r.open(core.Borrowed)
		two, same := r.open(core.Borrowed)
		value := p.Of(c)
		assert.Same(t, value, p.Of(same))
		require.NoError(t, one.Close())
		assert.Empty(t, r.atRest())
		require.NoError(t, two.Close())
		assert.Equal(t, []string{"value"}, r.soFar())

		later, c := r.open(core.Borrowed)
		assert.NotSame(t, value, p.Of(c))
		require.NoError(t, later.Close())
	})
}

func TestAValueThatIsClosedLastPassesToTheNextStateOfItsContext(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		p := r.perContext("memory", true)
		ctx, old := r.open(core.Created)
		memory := p.Of(old)
		old.AddRef(core.GraphRef) // which keeps it between its two steps
		require.NoError(t, ctx.Close())

		ctx, next := r.open(core.Created)
		assert.NotSame(t, old, next)
		assert.Same(t, memory, p.Of(next))
		require.NoError(t, old.DropRef(core.GraphRef, core.Now))
		assert.Equal(t, []string{"release"}, r.atRest())
		require.NoError(t, ctx.Close())
		assert.Equal(t, []string{"release", "memory", "release"}, r.soFar())
	})
}
