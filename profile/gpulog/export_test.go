package gpulog

import "os"

// SetDisk has s write its files with write.
func (s *Sink) SetDisk(write func(*os.File, []byte) (int, error)) {
	s.writes.Push(func() { s.files.writeTo = write })
	s.writes.Flush(nil)
}

// Crash leaves s's files as kill -9 would, once what it has been given is in them.
func (s *Sink) Crash() {
	s.closing.Do(func() {
		s.looking.Lock()
		defer s.looking.Unlock()
		s.writeOut(false)
		s.closed.Store(true)
		s.writes.Push(s.files.abandon)
		s.writes.Flush(nil)
	})
}
