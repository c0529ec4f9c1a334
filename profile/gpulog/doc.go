// Package gpulog keeps a profiler's records on disk, to look at after a crash or to compare with those of another deployment.
//
//	log, err := gpulog.Create("/var/log/gpu")
//	if err != nil {
//		return err
//	}
//	defer log.Close()
//	p := profile.New(profile.To(log))
//	defer p.Close()
//
// Open the folder with "cuevent view", or with [Read]. Its files are JSON Lines, in the format that docs/logs.md describes, and every
// later release reads them.
//
// A log is safe to leave on. The folder stays within [MaxBytes], any number of processes may share it, and a disk that is full or slow costs
// records, which are counted, and no time. If the process is killed, the log has all but its last 200 ms, and the spans that had been
// in flight for that long.
//
// Each span has a line. Kernels are summed by span, and have lines of their own only if their span was slow or failed.
package gpulog
