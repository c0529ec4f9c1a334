package freelist_test

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/cuevent/cuevent/internal/freelist"
	"github.com/cuevent/cuevent/internal/testutil/seeded"
)

func TestAListKeepsExactlyItsLimitAndLosesNothing(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(0, 40).Draw(t, "limit")
		l, idle := freelist.New[int](limit), map[*int]bool{}
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				for range rapid.IntRange(1, 20).Draw(t, "items") {
					item := new(int)
					room := len(idle) < limit
					if require.Equal(t, room, l.Put(item)); room {
						idle[item] = true
					}
				}
			},
			"get": func(t *rapid.T) {
				item := l.Get()
				require.Equal(t, len(idle) > 0, item != nil)
				require.Equal(t, item != nil, idle[item])
				delete(idle, item)
			},
			"": func(t *rapid.T) { require.Equal(t, len(idle), l.Len()) },
		})
		for _, item := range l.Close() {
			require.True(t, idle[item])
			delete(idle, item)
		}
		assert.Empty(t, idle)
	})
}

func TestAClosedListIsEmptyForGood(t *testing.T) {
	l := freelist.New[int](8)
	require.True(t, l.Put(new(int)))
	assert.Len(t, l.Close(), 1)
	assert.False(t, l.Put(new(int)))
	assert.Nil(t, l.Get())
	assert.Zero(t, l.Len())
	assert.Empty(t, l.Close())
}

func TestEachItemHasOneHolderAndIsAccountedForWhateverClosesMeanwhile(t *testing.T) {
	for range 50 {
		l := freelist.New[atomic.Bool](5)
		var made, refused atomic.Int64
		var kept []*atomic.Bool
		var group sync.WaitGroup
		for i := range 8 {
			group.Go(func() {
				for n := range 200 {
					held := l.Get()
					if held == nil {
						held = new(atomic.Bool)
						made.Add(1)
					}
					assert.False(t, held.Swap(true))
					runtime.Gosched()
					if held.Store(false); !l.Put(held) {
						refused.Add(1)
					}
					if i == 0 && n == 150 {
						kept = l.Close()
					}
				}
			})
		}
		group.Wait()
		assert.LessOrEqual(t, len(kept), 5)
		assert.Equal(t, made.Load(), refused.Load()+int64(len(kept)))
	}
}

func TestTakingAndReturningAllocateNothing(t *testing.T) {
	l := freelist.New[int](4)
	require.True(t, l.Put(new(int)))
	assert.Zero(t, testing.AllocsPerRun(100, func() { require.True(t, l.Put(l.Get())) }))
}
