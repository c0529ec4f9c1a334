package ccall

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cuevent/cuevent/internal/cuda"
)

func TestEveryKindOfNumberIsASuccess(t *testing.T) {
	for _, value := range []float32{0, 1.25, -1.25, math.SmallestNonzeroFloat32, math.MaxFloat32, -math.MaxFloat32, float32(math.Inf(-1))} {
		o := Outcome(math.Float32bits(value))
		assert.True(t, o.Succeeded() && o.Answered(), value)
		assert.Zero(t, o.Result(), value)
		assert.Equal(t, value, o.Float())
	}
	assert.Zero(t, Outcome(cuda.ErrorNotReady).Result(), "an out-parameter may have the value of a result")
}

func TestAFailureKeepsItsResultAndOnlyNotReadyIsAnAnswer(t *testing.T) {
	for result := int32(1); result <= cuda.ErrorUnknown; result++ {
		o := failed | Outcome(result)
		assert.False(t, o.Succeeded(), result)
		assert.Equal(t, result == cuda.ErrorNotReady, o.Answered(), result)
		assert.Equal(t, result, o.Result())
	}
}
