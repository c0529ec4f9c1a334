package sim_test

import (
	"math"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
)

type tensor struct {
	name    string
	data    []int32
	shape   []int
	context *driver.Context
	made    time.Time
	grad    *tensor
}

type devicePointer uint64

type inlineTensor struct {
	data  [4]int32
	shape []int
}

func TestOnlySharedBytesWithAWriteRace(t *testing.T) {
	var pair struct{ left, right int64 }
	var unset uintptr
	var ring struct{ next []any }
	var none []int32
	shape, long, dimensions := []int{2, 2}, make([]int, 9), []int64{2, 2}
	inline, standIn := &inlineTensor{shape: shape}, &tensor{shape: shape}
	sums := &struct {
		rows  []int32
		total int32
	}{rows: make([]int32, 1)}
	type ids struct {
		ids  []int
		size int
	}
	type model struct {
		data []int32
		dims []int64
	}
	x, context, now := make([]int32, 8), new(driver.Context), time.Now()
	ring.next = []any{&ring, x[:1]}
	view := func(data []int32) *tensor {
		return &tensor{name: "view", data: data, shape: shape, context: context, made: now}
	}
	for name, c := range map[string]struct {
		first, second sim.Use
		want          string
	}{
		"two reads":            {sim.Reads(x), sim.Reads(x), ""},
		"two halves":           {sim.Writes(x[:4]), sim.Writes(x[4:]), ""},
		"two fields":           {sim.Writes(&pair.left), sim.Writes(&pair.right), ""},
		"empty":                {sim.Writes(x), sim.Writes(x[2:2]), ""},
		"nil slices":           {sim.Writes([]int(nil)), sim.Writes([]int(nil)), ""},
		"a write and a write":  {sim.Writes(x[:5]), sim.Writes(x[4:]), "writes 4 bytes"},
		"a read and a write":   {sim.Reads(x), sim.Writes(&x[7]), "writes 4 bytes"},
		"a field and the rest": {sim.Writes(&pair), sim.Reads(&pair.right), "reads 8 bytes"},

		"a pointer to a slice":    {sim.Writes(&x), sim.Reads(x), "reads 32 bytes"},
		"a pointer to an array":   {sim.Writes((*[2]int32)(x)), sim.Reads(x), "reads 8 bytes"},
		"a variable":              {sim.Writes(&unset), sim.Reads(&unset), "reads"},
		"rows":                    {sim.Writes([][]int32{x[:1], nil, x[5:]}), sim.Reads(x[1:]), "reads 12 bytes"},
		"other rows":              {sim.Writes([][]int32{x[:1], x[5:]}), sim.Reads([][]int32{x[1:5]}), ""},
		"an array of rows":        {sim.Writes([2][]int32{x[:1], x[5:]}), sim.Reads(x[1:]), "reads 12 bytes"},
		"pointers":                {sim.Writes([]*int32{nil, &x[1]}), sim.Reads(x), "reads 4 bytes"},
		"interfaces":              {sim.Writes([]any{nil, x[:2]}), sim.Reads(x), "reads 8 bytes"},
		"a map":                   {sim.Writes(map[string][]int32{"k": x[:3]}), sim.Reads(x), "reads 12 bytes"},
		"a struct":                {sim.Writes(*view(x[:2])), sim.Reads(x), "reads 8 bytes"},
		"a struct with no data":   {sim.Writes(tensor{}), sim.Reads(x), ""},
		"a wrapper of a pointer":  {sim.Writes(struct{ *tensor }{view(x)}), sim.Reads(x), "reads 32 bytes"},
		"two views":               {sim.Writes(view(x[:5])), sim.Reads(view(x[4:])), "reads 4 bytes"},
		"two views of two halves": {sim.Writes(view(x[:4])), sim.Writes(view(x[4:])), ""},
		"a cycle":                 {sim.Writes(&ring), sim.Reads(x), "reads 4 bytes"},

		"a shared shape of int64":       {sim.Writes(&model{x[:4], dimensions}), sim.Reads(&model{x[4:], dimensions}), ""},
		"a shape beside arrays":         {sim.Writes(inline), sim.Writes(&inlineTensor{shape: shape}), ""},
		"a shape that is named":         {sim.Writes(view(x)), sim.Reads(shape), "reads 16 bytes"},
		"too many integers for a shape": {sim.Writes(&tensor{shape: long}), sim.Reads(&tensor{shape: long}), "reads 72 bytes"},
		"integers with no other data":   {sim.Writes(&ids{shape, 2}), sim.Reads(&ids{shape, 2}), "reads 16 bytes"},
		"an array beside a slice":       {sim.Writes(inline), sim.Reads(inline.data[1:]), "reads 12 bytes"},
		"a number beside a slice":       {sim.Writes(sums), sim.Reads(&sums.total), "reads 4 bytes"},
		"a nil slice that stands in":    {sim.Writes(&none), sim.Reads(&none), "reads"},
		"a struct that stands in":       {sim.Writes(standIn), sim.Reads(standIn), "reads"},
		"two structs that stand in":     {sim.Writes(standIn), sim.Reads(&tensor{shape: shape}), ""},

		"addresses":               {sim.WritesAt(0x7f0000, 512), sim.ReadsAt(0x7f0100, 512), "reads 256 bytes"},
		"neighbouring addresses":  {sim.WritesAt(0x7f0000, 256), sim.WritesAt(0x7f0100, 256), ""},
		"reads of an address":     {sim.ReadsAt(0x7f0000, 256), sim.ReadsAt(0x7f0000, 256), ""},
		"no bytes at no address":  {sim.WritesAt(0, 0), sim.WritesAt(0, 0), ""},
		"a slice and its address": {sim.Writes(x), sim.ReadsAt(uint64(uintptr(unsafe.Pointer(&x[7]))), 8), "reads 4 bytes"},
	} {
		got := problems(t, func(s *scene) {
			s.use(s.a, c.first)
			s.use(s.b, c.second)
		})
		if c.want == "" {
			assert.Empty(t, got, name)
		} else if assert.Len(t, got, 1, name) {
			assert.Contains(t, got[0], `race: stream "b" `+c.want, name)
		}
	}
}

func TestAVariableThatIsGivenAnotherBufferDoesNotRaceWithItself(t *testing.T) {
	var (
		slice    []int32
		pointer  *int32
		anything any
		value    tensor
		rows     = make([][]int32, 2)
		batch    = make([]*tensor, 1)
	)
	for _, variable := range []any{&slice, &pointer, &anything, &value, rows, &rows, batch} {
		writeBoth := func(first, second []int32) []string {
			return problems(t, func(s *scene) {
				for on, x := range map[*driver.Stream][]int32{s.a: first, s.b: second} {
					slice, pointer, anything, value, rows[0], batch[0] = x, &x[0], x, tensor{name: "x", data: x}, x, &tensor{data: x}
					s.use(on, sim.Writes(variable))
				}
			})
		}
		x := make([]int32, 2)
		assert.Empty(t, writeBoth(x[:1], x[1:]), "%T", variable)
		assert.Len(t, writeBoth(x, x), 1, "%T", variable)
	}
}

func TestARaceThroughAStructNamesTheField(t *testing.T) {
	type layer struct{ output, weights []float32 }
	weights := make([]float32, 4)
	for _, other := range []any{weights, &layer{make([]float32, 4), weights}} {
		got := problems(t, func(s *scene) {
			s.use(s.a, sim.Writes(&layer{make([]float32, 4), weights}))
			s.use(s.b, sim.Reads(other))
		})
		require.Len(t, got, 1)
		assert.Contains(t, got[0], "a struct's field weights, so if that is not used, give only the fields that are")
	}
}

func TestAUseThatNamesNoBytesFailsItsCallAndCheck(t *testing.T) {
	const address, copied, noBytes = "an address does not say", "a copy of a value", "a value of size zero"
	type handle struct {
		pointer uintptr
		size    int
	}
	type shaped struct {
		pointer devicePointer
		shape   []int
	}
	for _, c := range []struct {
		use  sim.Use
		want string
	}{
		{sim.Use{}, "a Use did not come from Reads or Writes"},
		{sim.Writes(nil), "Writes was given <nil>, but it is nil"},
		{sim.Reads((*int)(nil)), "Reads was given *int, but it is nil"},
		{sim.Reads(7), copied},
		{sim.Reads("weights"), copied},
		{sim.Reads([4]byte{}), copied},
		{sim.Writes(inlineTensor{shape: []int{4}}), copied},
		{sim.Writes([1]inlineTensor{}), copied},
		{sim.Writes(map[string]inlineTensor{"k": {}}), copied},
		{sim.Reads(struct{ id int }{1}), copied},
		{sim.Reads(make(chan int)), copied},
		{sim.Reads([]any{7}), copied},
		{sim.Reads(map[string]int{"k": 1}), copied},
		{sim.Reads(uintptr(0)), copied},
		{sim.Reads(uintptr(0x7f0000)), address},
		{sim.Reads(devicePointer(0x7f0000)), address},
		{sim.Reads(unsafe.Pointer(new(int))), address},
		{sim.Reads([]uintptr{0x7f0000}), address},
		{sim.Reads(handle{0x7f0000, 8}), address},
		{sim.Reads(&handle{0x7f0000, 8}), address},
		{sim.Reads(shaped{0x7f0000, []int{8}}), address},
		{sim.Reads(new(struct{})), noBytes},
		{sim.Reads(make([]struct{}, 8)), noBytes},
		{sim.Reads(&tensor{grad: new(tensor)}), "the field grad of sim_test.tensor may or may not be"},
		{sim.Reads(make([][]byte, 1<<16)), "more than 65536 slices"},
		{sim.ReadsAt(0, 8), "ReadsAt was given 8 bytes at 0x0"},
		{sim.WritesAt(8, -1), "WritesAt was given -1 bytes at 0x8"},
		{sim.WritesAt(math.MaxUint64, 1), "no range of memory"},
	} {
		got := problems(t, func(s *scene) {
			for range 2 {
				assert.ErrorContains(t, s.Sim.Work(s.a, time.Hour, sim.Reads(s.x), c.use), c.want)
				s.Sim.Host(c.use)
			}
			assert.True(t, s.Complete(s.a), "the work was queued")
		})
		require.Len(t, got, 2, c.want)
		for i, op := range []string{"Work", "Host"} {
			assert.Regexp(t, `^sim: unchecked: the call at uses_test.go:\d+ .*sim.GPU.`+op, got[i])
			assert.Contains(t, got[i], c.want)
		}
	}
}

func TestCheckReportsWorkThatFailedUnlessARealLaunchWouldToo(t *testing.T) {
	got := problems(t, func(s *scene) {
		write := sim.Writes(s.x)
		assert.Error(t, s.Sim.Work(s.a, -1, write))
		assert.Error(t, s.Sim.Work(nil, 0, write))
		assert.Error(t, s.Sim.Work(fixture.Sim(s.T).Stream(), 0, write))

		s.ok(s.b.Close())
		assert.ErrorIs(t, s.Sim.Work(s.b, 0, write), driver.ErrClosed)
		s.Sim.Fault(700)
		assert.ErrorIs(t, s.Sim.Work(s.a, 0, write), driver.ErrDeviceFault)
	})
	require.Len(t, got, 3)
	for i, want := range []string{"is negative", "is nil", "not on this simulated GPU"} {
		assert.Contains(t, got[i], want)
	}
}
