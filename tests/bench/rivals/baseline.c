// The work of the Go benchmarks as plain C calls, printed in their format. Each name
// ends in "/by=" and who did the work, which benchstat can make a column of.
//
// Usage: baseline calls|waits|kernels|requests|load [kernels.ptx]
//
// It declares the few functions that it uses, so it needs no CUDA toolkit.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef void *handle;

#define FUNCTIONS(F) \
	F(cuInit, unsigned) \
	F(cuDevicePrimaryCtxRetain, handle *, int) \
	F(cuCtxSetCurrent, handle) \
	F(cuStreamCreate, handle *, unsigned) \
	F(cuStreamSynchronize, handle) \
	F(cuStreamWaitValue64_v2, handle, uint64_t, uint64_t, unsigned) \
	F(cuEventCreate, handle *, unsigned) \
	F(cuEventDestroy_v2, handle) \
	F(cuEventRecord, handle, handle) \
	F(cuEventQuery, handle) \
	F(cuEventSynchronize, handle) \
	F(cuMemHostAlloc, void **, size_t, unsigned) \
	F(cuMemAlloc_v2, void **, size_t) \
	F(cuMemcpyHtoDAsync_v2, void *, const void *, size_t, handle) \
	F(cuMemcpyDtoHAsync_v2, void *, const void *, size_t, handle) \
	F(cuModuleLoadData, handle *, const void *) \
	F(cuModuleGetFunction, handle *, handle, const char *) \
	F(cuLaunchKernel, handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, handle, void **, void **)

#define DECLARE(name, ...) static int (*name)(__VA_ARGS__);
FUNCTIONS(DECLARE)

enum { BLOCKING_SYNC = 1, NO_TIMING = 2, NON_BLOCKING = 1, DEVICE_MAP = 2 };

static void die(const char *what, const char *why) {
	fprintf(stderr, "baseline: %s: %s\n", what, why);
	exit(1);
}

#define CHECK(call) ((call) == 0 ? (void)0 : die(#call, "failed"))

static double clock_ns(clockid_t clock) {
	struct timespec t;
	clock_gettime(clock, &t);
	return t.tv_sec * 1e9 + t.tv_nsec;
}

static double now(void) { return clock_ns(CLOCK_MONOTONIC); }

// TIME runs the statements for a tenth of a second, and then times half a second.
#define TIME(name, ...) \
	for (int timed = 0; timed < 2; timed++) { \
		long n = 0; \
		double start = now(); \
		for (; now() - start < (timed ? 5e8 : 1e8); n += 1000) \
			for (int i = 0; i < 1000; i++) { \
				__VA_ARGS__; \
			} \
		if (timed) \
			printf("Benchmark" name "/by=c %ld %.1f ns/op\n", n, (now() - start) / n); \
	}

static handle context, module;

static handle new_stream(void) {
	handle s;
	CHECK(cuStreamCreate(&s, NON_BLOCKING));
	return s;
}

static handle new_event(unsigned flags) {
	handle e;
	CHECK(cuEventCreate(&e, flags));
	return e;
}

static handle kernel(const char *name) {
	handle f;
	CHECK(cuModuleGetFunction(&f, module, name));
	return f;
}

static void launch(handle f, handle s, uint64_t ns) {
	void *params[] = {&ns};
	CHECK(cuLaunchKernel(f, 1, 1, 1, 1, 1, 1, 0, s, params, NULL));
}

enum { THREADS = 16, PER_THREAD = 10000 };

static void *create_and_destroy(void *unused) {
	CHECK(cuCtxSetCurrent(context));
	for (int i = 0; i < PER_THREAD; i++)
		CHECK(cuEventDestroy_v2(new_event(0)));
	return unused;
}

// Like the Go benchmarks, each case has a new stream: its history affects the cost.
static void calls(void) {
	handle s = new_stream(), a = new_event(0), b = new_event(0), untimed = new_event(NO_TIMING);
	handle empty = kernel("empty");
	CHECK(cuEventRecord(a, s));
	CHECK(cuEventRecord(b, s));
	CHECK(cuEventSynchronize(b));
	TIME("Query", CHECK(cuEventQuery(b)));
	TIME("Acquire", CHECK(cuEventDestroy_v2(new_event(0))));
	s = new_stream();
	TIME("Fence", handle e = new_event(NO_TIMING); CHECK(cuEventRecord(e, s)); CHECK(cuEventDestroy_v2(e)));
	s = new_stream();
	TIME("RoundTrip", launch(empty, s, 0); CHECK(cuEventRecord(untimed, s)); CHECK(cuEventSynchronize(untimed)));
	s = new_stream();
	TIME("Span", CHECK(cuEventRecord(a, s)); CHECK(cuEventRecord(b, s)));
	CHECK(cuStreamSynchronize(s));

	pthread_t threads[THREADS];
	double start = now();
	for (int i = 0; i < THREADS; i++)
		CHECK(pthread_create(&threads[i], NULL, create_and_destroy, NULL));
	for (int i = 0; i < THREADS; i++)
		CHECK(pthread_join(threads[i], NULL));
	printf("BenchmarkAcquire16/by=c %d %.1f ns/op\n", THREADS * PER_THREAD, (now() - start) / (THREADS * PER_THREAD));
}

static _Atomic uint64_t *gate;
static _Atomic double opened;

static void *open_after_2ms(void *unused) {
	nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
	opened = now();
	++*gate;
	return unused;
}

static int ascending(const void *a, const void *b) {
	double x = *(const double *)a, y = *(const double *)b;
	return (x > y) - (x < y);
}

static void held_waits(const char *name, unsigned flags) {
	enum { N = 500 };
	double late[N], start = now(), cpu = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	handle s = new_stream(), e = new_event(flags);
	for (int i = 0; i < N; i++) {
		pthread_t opener;
		CHECK(cuStreamWaitValue64_v2(s, (uintptr_t)gate, *gate + 1, 0));
		CHECK(cuEventRecord(e, s));
		CHECK(pthread_create(&opener, NULL, open_after_2ms, NULL));
		CHECK(cuEventSynchronize(e));
		late[i] = now() - opened;
		CHECK(pthread_join(opener, NULL));
	}
	cpu = 100 * (clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu) / (now() - start);
	qsort(late, N, sizeof *late, ascending);
	printf("BenchmarkWait2ms/by=%s %d %.0f p50-ns %.0f p99-ns %.1f cpu-%%\n", name, N, late[N / 2], late[N * 99 / 100], cpu);
}

static void waits(void) {
	CHECK(cuMemHostAlloc((void **)&gate, sizeof *gate, DEVICE_MAP));
	*gate = 0;
	held_waits("c-spin", NO_TIMING);
	held_waits("c-block", NO_TIMING | BLOCKING_SYNC);
}

static void kernels(void) {
	enum { N = 5000, EVENTS = 2048 };
	handle s = new_stream(), spin = kernel("spin"), events[EVENTS];
	for (int i = 0; i < EVENTS; i++)
		events[i] = new_event(0);
	launch(spin, s, 1);
	CHECK(cuStreamSynchronize(s));
	double start = now();
	for (int i = 0; i < N; i++) {
		CHECK(cuEventRecord(events[2 * i % EVENTS], s));
		launch(spin, s, 100000);
		CHECK(cuEventRecord(events[(2 * i + 1) % EVENTS], s));
	}
	CHECK(cuStreamSynchronize(s));
	printf("BenchmarkKernelsInSpans/by=c %d %.1f ns/op\n", N, (now() - start) / N);
}

// A request is a copy, eight kernels and a copy back, with so many records before each step and after the last.
enum { STEPS = 10, CASES = 3 };
static const int records[CASES][STEPS + 1] = {{0}, {1, 2, 0, 0, 0, 0, 0, 0, 0, 2, 1}, {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}};

static void requests(int kib) {
	enum { TURNS = 15, TURN = 200 };
	size_t bytes = (size_t)kib << 10;
	void *host, *device;
	CHECK(cuMemHostAlloc(&host, bytes, DEVICE_MAP));
	CHECK(cuMemAlloc_v2(&device, bytes));
	handle streams[CASES], events[STEPS + 1], done = new_event(NO_TIMING), spin = kernel("spin");
	for (int c = 0; c < CASES; c++)
		streams[c] = new_stream();
	for (int i = 0; i <= STEPS; i++)
		events[i] = new_event(0);
	double means[CASES][TURNS];
	for (int turn = 0; turn < TURNS * CASES; turn++) {
		int c = turn % CASES;
		handle s = streams[c];
		double start = now();
		for (int n = 0; n < TURN; n++) {
			for (int step = 0, next = 0; step <= STEPS; step++) {
				for (int i = 0; i < records[c][step]; i++)
					CHECK(cuEventRecord(events[next++], s));
				if (step == 0)
					CHECK(cuMemcpyHtoDAsync_v2(device, host, bytes, s));
				else if (step == STEPS - 1)
					CHECK(cuMemcpyDtoHAsync_v2(host, device, bytes, s));
				else if (step < STEPS)
					launch(spin, s, 20000);
			}
			CHECK(cuEventRecord(done, s));
			CHECK(cuEventSynchronize(done));
		}
		means[c][turn / CASES] = (now() - start) / TURN;
	}
	for (int c = 0; c < CASES; c++)
		qsort(means[c], TURNS, sizeof(double), ascending);
	double none = means[0][TURNS / 2];
	printf("BenchmarkRequest/%dKiB/by=c %d %.0f none-ns %.0f three-added-ns %.0f ten-added-ns\n", kib, TURNS, none,
	       means[1][TURNS / 2] - none, means[2][TURNS / 2] - none);
}

int main(int argc, char **argv) {
	double start = now();
	void *lib = dlopen("libcuda.so.1", RTLD_NOW);
	if (!lib)
		die("dlopen", dlerror());
#define FIND(name, ...) \
	if (!(name = dlsym(lib, #name))) \
		die("dlsym", dlerror());
	FUNCTIONS(FIND)
	CHECK(cuInit(0));
	if (argc == 2 && strcmp(argv[1], "load") == 0) {
		printf("BenchmarkLoad/by=c 1 %.0f ns/op\n", now() - start);
		return 0;
	}

	static char ptx[1 << 16];
	FILE *file = argc == 3 ? fopen(argv[2], "r") : NULL;
	if (!file || fread(ptx, 1, sizeof ptx - 1, file) == 0)
		die("usage", "baseline load, or baseline calls|waits|kernels|requests kernels.ptx");
	fclose(file);
	CHECK(cuDevicePrimaryCtxRetain(&context, 0));
	CHECK(cuCtxSetCurrent(context));
	CHECK(cuModuleLoadData(&module, ptx));
	if (strcmp(argv[1], "calls") == 0)
		calls();
	else if (strcmp(argv[1], "waits") == 0)
		waits();
	else if (strcmp(argv[1], "kernels") == 0)
		kernels();
	else if (strcmp(argv[1], "requests") == 0)
		requests(4), requests(1024);
	else
		die("unknown set", argv[1]);
	return 0;
}
