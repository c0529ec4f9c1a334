// A library for the benchmarks that take turns with C in one process: C's loop, and a CUDA
// driver that does nothing.

#include <stdint.h>

typedef uintptr_t word;

// repeat calls a driver function n times, and stops at a failure.
int repeat(long n, int (*function)(word, word, word), word a0, word a1, word a2) {
	int result = 0;
	while (n-- && !result)
		result = function(a0, a1, a2);
	return result;
}

// alternate records two events in turn, n times in all.
int alternate(long n, int (*record)(word, word), word stream, word a, word b) {
	int result = 0;
	while (n-- && !result)
		result = record(n % 2 ? a : b, stream);
	return result;
}

int nothing(void) { return 0; }

#define SUCCEEDS(name) \
	int name(void) { return 0; }

// GIVES defines a function whose first parameter is its out-parameter.
#define GIVES(name, type, value) \
	int name(type *out) { return *out = value, 0; }

static word handles = 0x1000;

SUCCEEDS(cuInit)
GIVES(cuDriverGetVersion, int, 13000)
GIVES(cuDeviceGetCount, int, 1)
GIVES(cuDeviceGet, int, 0)
GIVES(cuDeviceGetName, char, 0)
SUCCEEDS(cuDeviceGetUuid)
GIVES(cuDeviceGetAttribute, int, 1)
GIVES(cuDevicePrimaryCtxRetain, word, 0x100)
SUCCEEDS(cuDevicePrimaryCtxRelease_v2)
SUCCEEDS(cuCtxPushCurrent_v2)
SUCCEEDS(cuCtxPopCurrent_v2)
SUCCEEDS(cuThreadExchangeStreamCaptureMode)
GIVES(cuStreamCreateWithPriority, word, ++handles)
SUCCEEDS(cuStreamDestroy_v2)
SUCCEEDS(cuStreamQuery)
SUCCEEDS(cuStreamSynchronize)
GIVES(cuEventCreate, word, ++handles)
SUCCEEDS(cuEventDestroy_v2)
SUCCEEDS(cuEventRecord)
SUCCEEDS(cuEventQuery)
SUCCEEDS(cuEventSynchronize)
GIVES(cuEventElapsedTime, float, 1)

int cuCtxGetId(word context, uint64_t *id) { return *id = context, 0; }

int cuStreamIsCapturing(word stream, int *status) { return (void)stream, *status = 0; }
