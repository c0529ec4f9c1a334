package driver

import "github.com/cuevent/cuevent/internal/cuda"

// These methods implement the graphs and kernels of cuda.Calls.

func (c *calls) StreamBeginCapture(s uintptr) error {
	if err := c.CheckReset(); err != nil {
		return err
	}
	return c.check(cuda.StreamBeginCapture, c.api.StreamBeginCapture(c.context, RawStream(s)))
}

func (c *calls) StreamEndCapture(s uintptr) (uintptr, error) {
	if err := c.CheckReset(); err != nil {
		return 0, err
	}
	graph, r := c.api.StreamEndCapture(c.context, RawStream(s))
	return graph, c.check(cuda.StreamEndCapture, r)
}

func (c *calls) StreamGetCaptureInfo(s uintptr) (uint64, uintptr, error) {
	if err := c.CheckReset(); err != nil {
		return 0, 0, err
	}
	id, graph, r := c.api.StreamGetCaptureInfo(c.context, RawStream(s))
	if r == cuda.Success && graph == 0 {
		r = cuda.ErrorStreamCaptureInvalidated
	}
	return id, graph, c.check(cuda.StreamGetCaptureInfo, r)
}

func (c *calls) GraphRetainUserObject(graph uintptr, released func()) error {
	if err := c.CheckReset(); err != nil {
		return err
	}
	return c.check(cuda.GraphRetainUserObject, c.api.GraphRetainUserObject(c.context, graph, released))
}

func (c *calls) GraphInstantiate(graph uintptr) (uintptr, error) {
	if err := c.CheckReset(); err != nil {
		return 0, err
	}
	exec, r := c.api.GraphInstantiate(c.context, graph)
	return uintptr(exec), c.check(cuda.GraphInstantiate, r)
}

func (c *calls) GraphDestroy(graph uintptr) error {
	return c.release(cuda.GraphDestroy, func() Result { return c.api.GraphDestroy(c.context, graph) })
}

func (c *calls) GraphLaunch(exec, s uintptr) error {
	if err := c.CheckReset(); err != nil {
		return err
	}
	return c.check(cuda.GraphLaunch, c.api.GraphLaunch(c.context, RawGraph(exec), RawStream(s)))
}

func (c *calls) GraphExecDestroy(exec uintptr) error {
	return c.release(cuda.GraphExecDestroy, func() Result { return c.api.GraphExecDestroy(c.context, RawGraph(exec)) })
}

func (c *calls) ModuleLoadData(ptx string) (uintptr, error) {
	if err := c.CheckReset(); err != nil {
		return 0, err
	}
	module, r := c.api.ModuleLoadData(c.context, ptx)
	return module, c.check(cuda.ModuleLoadData, r)
}

func (c *calls) ModuleGetFunction(module uintptr, name string) (uintptr, error) {
	if err := c.CheckReset(); err != nil {
		return 0, err
	}
	function, r := c.api.ModuleGetFunction(c.context, module, name)
	return function, c.check(cuda.ModuleGetFunction, r)
}

func (c *calls) ModuleUnload(module uintptr) error {
	return c.release(cuda.ModuleUnload, func() Result { return c.api.ModuleUnload(c.context, module) })
}

func (c *calls) LaunchKernel(s, function uintptr, params ...uint64) error {
	if err := c.CheckReset(); err != nil {
		return err
	}
	return c.check(cuda.LaunchKernel, c.api.LaunchKernel(c.context, RawStream(s), function, params))
}
