//go:build !nocuda && !android && ((linux && (amd64 || arm64)) || (windows && amd64))

package ccall_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cuevent/cuevent/internal/ccall"
	"github.com/cuevent/cuevent/internal/cuda"
)

// loadChecked is load for a Func that takes every step.
func loadChecked() (*library, *ccall.Func) {
	l, f := load()
	f.How, f.GetID, f.ID = ccall.Current|ccall.Relaxed, functions()["id"], contextID
	f.First, f.Then = functions()["first"], functions()["then"]
	return l, f
}

const everyStep = "id push relax first call then restore pop"

func TestACallTakesOnlyTheStepsThatItNeeds(t *testing.T) {
	for _, test := range []struct {
		how     ccall.How
		context uintptr
		want    string
	}{
		{0, context, "call"},
		{ccall.Current, context, "push call pop"},
		{ccall.Relaxed, context, "relax call restore"},
		{ccall.Current | ccall.Relaxed, context, "push relax call restore pop"},
		{ccall.Current | ccall.Relaxed, 0, "relax call restore"},
	} {
		l, f := load()
		f.How, f.Context = test.how, test.context
		assert.Zero(t, f.Call(1, 2), test.want)
		assert.Equal(t, test.want, l.takeCalls())
	}
}

func TestEachStepGetsItsArgumentAndTheLastGivesTheOutcome(t *testing.T) {
	l, f := loadChecked()
	l.outs = map[string]uint32{"then": 5}
	l.inCall = func(args [4]uintptr) {
		assert.Equal(t, []uintptr{11, 22}, args[:2])
		assert.EqualValues(t, context, l.current)
		assert.EqualValues(t, cuda.StreamCaptureModeRelaxed, l.mode)
	}
	assert.EqualValues(t, 5, f.Call(11, 22))
	assert.Equal(t, everyStep, l.takeCalls())
	assert.Equal(t, []uintptr{context, 22, 22}, []uintptr{l.args["id"][0], l.args["first"][0], l.args["then"][0]})
	assert.EqualValues(t, threadLocalMode, l.mode)
}

func TestAFailureSkipsTheLaterStepsAndUndoesTheEarlierOnes(t *testing.T) {
	for failing, want := range map[string]string{
		"id":      "id",
		"push":    "id push",
		"relax":   "id push relax pop",
		"first":   "id push relax first restore pop",
		"call":    "id push relax first call restore pop",
		"then":    everyStep,
		"restore": everyStep,
		"pop":     everyStep,
	} {
		l, f := loadChecked()
		l.results[failing] = cuda.ErrorOutOfMemory
		assert.EqualValues(t, cuda.ErrorOutOfMemory, f.Call(1, 2).Result(), failing)
		assert.Equal(t, want, l.takeCalls(), failing)
	}
}

func TestTheFirstFailureIsTheResultAndNotReadyHidesNone(t *testing.T) {
	const first, later, notReady = cuda.ErrorInvalidValue, cuda.ErrorOutOfMemory, cuda.ErrorNotReady
	for _, results := range []map[string]int32{
		{"call": first, "restore": later, "pop": later},
		{"relax": first, "pop": later},
		{"restore": first, "pop": later},
		{"call": notReady, "restore": first, "pop": later},
		{"call": notReady, "pop": first},
	} {
		l, f := loadChecked()
		l.results = results
		assert.EqualValues(t, first, f.Call(1, 2).Result(), "%v", results)
	}
}

func TestAnIDThatDiffersInEitherHalfStopsTheCall(t *testing.T) {
	for _, bit := range []uint64{1, 1 << 40} {
		l, f := loadChecked()
		f.ID ^= bit
		assert.EqualValues(t, cuda.ErrorContextIsDestroyed, f.Call(1, 2).Result())
		assert.Equal(t, "id", l.takeCalls())
	}
}

func TestAnAnswerFromFirstTakesThePlaceOfTheCall(t *testing.T) {
	l, f := loadChecked()
	l.outs = map[string]uint32{"first": 2, "then": 5}
	assert.EqualValues(t, 2, f.Call(1, 2))
	assert.Equal(t, "id push relax first restore pop", l.takeCalls())
}

func TestAnOutParameterGoesBeforeTheArgumentsOrInPlaceOfTheSecond(t *testing.T) {
	l, f := load()
	f.How = ccall.OutFirst
	l.inCall = func(args [4]uintptr) { *at[float32](args[0]) = float32(args[1]) - float32(args[2]) }
	assert.EqualValues(t, -7, f.Call(3, 10).Float())

	f.How = ccall.OutSecond
	l.inCall = func(args [4]uintptr) { *at[uint32](args[1]) = uint32(args[0]) }
	assert.EqualValues(t, 3, f.Call(3, 10))

	l.inCall = nil
	assert.Zero(t, f.Call(3, 10), "nothing is left of the last call")
}

func TestNoResultIsTakenForASuccess(t *testing.T) {
	l, f := load()
	for _, result := range []int32{-1, math.MaxInt32, math.MinInt32, 1 << 22} {
		l.results["call"] = result
		outcome := f.Call(1, 2)
		assert.False(t, outcome.Answered(), result)
		assert.NotZero(t, outcome.Result(), result)
	}
}

func TestACallerPassesFourArgumentsAndAWideOutParameter(t *testing.T) {
	const wide = 0xfedc_ba98_ffff_ffff // whose low half would be a failure in an Outcome
	for position, how := range []ccall.How{ccall.OutFirst, ccall.OutSecond} {
		l, f := load()
		l.inCall = func(args [4]uintptr) {
			*at[uint64](args[position]) = wide
			want := [4]uintptr{1, 2, 3, 4}
			want[position] = args[position]
			assert.Equal(t, want, args)
		}
		out, result := f.Caller.Call(f.Address, context, how, 1, 2, 3, 4)
		assert.Zero(t, result)
		assert.Equal(t, uint64(wide), out)
	}
}

func TestACallerPushesTheContextForGoodOnceThatHasHelped(t *testing.T) {
	l, f := load()
	call := func(context uintptr) (result int32) {
		_, result = f.Caller.Call(f.Address, context, 0, 1, 2, 3, 4)
		return result
	}
	l.results["call"] = cuda.ErrorInvalidContext
	assert.EqualValues(t, cuda.ErrorInvalidContext, call(0))
	assert.Equal(t, "call", l.takeCalls(), "there is no context to try")
	for range 2 {
		assert.EqualValues(t, cuda.ErrorInvalidContext, call(context))
		assert.Equal(t, "call push call pop", l.takeCalls(), "the context does not help")
	}

	l.results, l.demandsContext = nil, true
	assert.Zero(t, call(context))
	assert.Equal(t, "call push call pop", l.takeCalls())
	assert.Zero(t, call(context))
	assert.Zero(t, f.Call(1, 2))
	assert.Equal(t, "push call pop push call pop", l.takeCalls())
}

func TestCallInAlwaysPushesTheContext(t *testing.T) {
	l, f := load()
	frame := ccall.Acquire()
	defer frame.Release()
	l.inCall = func(args [4]uintptr) { *at[uint64](args[2]) = uint64(args[0] + args[1]) }
	assert.Zero(t, f.Caller.CallIn(frame, f.Address, context, ccall.Relaxed, 30, 12, frame.Out(3)))
	assert.EqualValues(t, 42, frame.Word(3))
	assert.Equal(t, "push relax call restore pop", l.takeCalls())
}

func TestACallbackRunsOnceAndNotAfterItIsCancelled(t *testing.T) {
	var ran []string
	function, kept, _ := ccall.Callback(func() { ran = append(ran, "kept") })
	same, cancelled, cancel := ccall.Callback(func() { ran = append(ran, "cancelled") })
	assert.Equal(t, function, same, "C functions are never freed")
	cancel()
	for _, argument := range []uintptr{cancelled, kept, kept} {
		ccall.Direct(function, argument)
	}
	assert.Equal(t, []string{"kept"}, ran)
}

// Which of the calls are made without returning to Go depends on the build, but their number does not.
func TestAStandbyMakesOneMoreCallForEachRequestAndAlwaysComesBack(t *testing.T) {
	l, f := load()
	s := onHeap(new(ccall.Standby))
	script := []func(){s.CallAgain, func() { s.Stay(); s.CallAgain() }, s.Stay} // nobody ends the last stay
	l.inCall = func(args [4]uintptr) {
		assert.EqualValues(t, 7, args[0])
		if len(script) > 0 {
			script[0]()
			script = script[1:]
		}
	}
	for again := true; again; again = s.TakeRequest() {
		assert.True(t, s.Call(f, 7).Succeeded())
	}
	assert.Equal(t, "call call call", l.takeCalls())
}
