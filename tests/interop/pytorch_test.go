package interop

import (
	"bufio"
	"context"
	_ "embed"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/internal/testutil/testtool"
)

//go:embed peer.py
var peerScript string

type peer struct {
	t       *testing.T
	process *exec.Cmd
	in      io.WriteCloser
	out     *bufio.Scanner
}

func startPeer(t *testing.T) *peer {
	p := &peer{t: t, process: exec.Command(testtool.Need(t, "python3"), "-c", peerScript)}
	p.process.Stderr = os.Stderr
	var err error
	p.in, err = p.process.StdinPipe()
	require.NoError(t, err)
	out, err := p.process.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, p.process.Start())
	t.Cleanup(p.exit)
	if p.out = bufio.NewScanner(out); !p.out.Scan() {
		testtool.Missing(t, "python3 has no PyTorch that can use the GPU")
	}
	return p
}

func (p *peer) ask(command string) string {
	_, err := fmt.Fprintln(p.in, command)
	require.NoError(p.t, err)
	require.True(p.t, p.out.Scan(), "no answer to %q", command)
	return p.out.Text()
}

func (p *peer) event(r *fixture.Fixture, command string) *event.Event {
	handle, err := hex.DecodeString(p.ask(command))
	require.NoError(p.t, err)
	return fixture.Keep(event.Import(r.Context, event.IPCHandle(handle)))(r)
}

func (p *peer) exit() {
	_ = p.in.Close()
	_ = p.process.Wait()
}

func TestEventsCrossToAndFromPyTorch(t *testing.T) {
	r := fixture.GPU(t)
	p, s := startPeer(t), r.Stream()

	t.Run("we wait for theirs", func(t *testing.T) {
		e := p.event(r, "export")
		assert.False(t, r.Complete(e))
		require.NoError(t, e.WaitAsync(s))
		behind := r.Fence(s)
		assert.False(t, r.Complete(behind))
		assert.NoError(t, e.Wait(r.Soon()))
		assert.NoError(t, behind.Wait(r.Soon()))
		assert.NoError(t, e.Close())
	})

	t.Run("they wait for ours", func(t *testing.T) {
		e := r.Event(event.Interprocess)
		handle, err := e.Export()
		require.NoError(t, err)
		gate := r.Hold(s)
		require.NoError(t, e.Record(s))
		assert.Equal(t, "pending", p.ask("wait "+hex.EncodeToString(handle[:])))
		gate.Open()
		assert.Equal(t, "done", p.ask("sync"))
	})

	t.Run("a deadline holds after they exit", func(t *testing.T) {
		e := p.event(r, "stall")
		require.False(t, r.Complete(e))
		p.exit()
		// What the event now says is undefined. The wait must only come back.
		err := e.Wait(r.After(100 * time.Millisecond))
		t.Log("after the exporter's exit, Wait gave:", err)
		assert.True(t, err == nil || errors.Is(err, context.DeadlineExceeded), err)
		assert.NoError(t, e.Close())
	})
}
