package gpuotel

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestUnionIsExactInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var u union
	covered := map[time.Duration]bool{}
	for range 3000 {
		start := time.Duration(random.IntN(20_000) - 10_000)
		end := start + time.Duration(random.IntN(12))
		u.add(start, end)
		for at := start; at < end; at++ {
			covered[at] = true
		}
		require.EqualValues(t, len(covered), u.total)
	}
}

func TestUnionIsBoundedAndNeverTooHigh(t *testing.T) {
	const spans = 200_000
	var u union
	most := 0
	for i := range time.Duration(spans) {
		u.add(10*i, 10*i+3)
		most = max(most, len(u.blocks))
	}
	assert.Less(t, most, maxBlocks)
	assert.EqualValues(t, 3*spans, u.total)

	u.add(50_000, 50_003)
	assert.EqualValues(t, 3*spans, u.total, "an old span counts once")

	const start, end = 10 * spans / 2, 10 * spans
	u.add(start, end)
	const exact = 3*spans/2 + end - start
	assert.LessOrEqual(t, u.total, time.Duration(exact))
	assert.GreaterOrEqual(t, u.total, time.Duration(exact-(end-start)/ageToLength))
}
