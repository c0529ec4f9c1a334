// Package driver loads the CUDA driver, with no cgo, and gives access to its
// devices, contexts, streams and graphs.
//
//	d, err := driver.Load()       // errors.Is(err, driver.ErrUnavailable) with no GPU
//	c, err := d.Primary(0)        // the context that other CUDA libraries use
//	defer c.Close()
//	s, err := c.NewStream()
//	defer s.Close()
//	// ... queue work on s.Raw() ...
//	err = s.Wait(ctx)             // parks the goroutine, not a thread
//
// Memory and kernels stay with the caller: give [Stream.Raw] to another library,
// or call a driver function from [Driver.Symbol] inside [Context.Do].
//
// # Goroutines
//
// Every method may be called from any goroutine at any time. CUDA keeps the
// current context and the capture mode for each OS thread; a call that needs
// either sets it, and leaves the thread as it found it.
//
// # Lifetime
//
// A wrapper either owns its handle, which is then destroyed once, after Close and
// after the last call in flight, or borrows it. Close is idempotent and wakes the
// wrapper's waiters; later calls, and calls on nil or zero values, give
// [ErrClosed]. Streams, graphs, events, pools, gates, spans and pending fences keep an
// owned context alive, so they may be closed in any order. A dropped owner is released by the
// garbage collector, unless Raw or [Context.Do] has handed its handle out.
//
// # Errors
//
// A failed driver call gives an [*Error]. Test it with [errors.Is], against a
// [Result] or one of this package's variables. After another library has reset the
// device, old wrappers give Result(709) and can still be closed, on CUDA 12 or newer.
//
// # Without a GPU
//
// Package sim puts a simulated GPU behind the same [API]. Nothing selects it
// unless asked.
package driver
