package ccall_test

import (
	"encoding/binary"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cuevent/cuevent/internal/ccall"
)

func TestKernelParamsIsAListOfPointersToEachValue(t *testing.T) {
	frame := ccall.Acquire()
	defer frame.Release()
	var params []uint64
	for n := 1; n <= ccall.MaxKernelParams; n++ {
		params = append(params, 0xfedc_ba98_0000_0000+uint64(n))
		var got []uint64
		for _, pointer := range ccall.Slice[uint64](frame.KernelParams(params), n) {
			got = append(got, ccall.Slice[uint64](uintptr(pointer), 1)[0])
		}
		assert.Equal(t, params, got)
	}
	assert.Len(t, params, 16, "the table promises so many")
}

func TestOutClearsItsOwnWordOfTheOutputArea(t *testing.T) {
	frame := ccall.Acquire()
	defer frame.Release()
	ccall.Slice[uint64](frame.Out(0), 1)[0] = 7
	ccall.Slice[uint64](frame.Out(1), 1)[0] = 8
	assert.EqualValues(t, 8, binary.NativeEndian.Uint64(frame.Bytes()[8:]))
	frame.Out(1)
	assert.Equal(t, []uint64{7, 0}, []uint64{frame.Word(0), frame.Word(1)})
}

func TestTextEndsInAZero(t *testing.T) {
	var pin runtime.Pinner
	defer pin.Unpin()
	for _, s := range []string{"", "sixteen letters."} {
		assert.Equal(t, s+"\x00", string(ccall.Slice[byte](ccall.Text(&pin, s), len(s)+1)))
	}
}
