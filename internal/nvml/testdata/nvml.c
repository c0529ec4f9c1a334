// A stand-in for NVML with one GPU. INIT is what starting it gives, and REASONS names a function.
#include <string.h>

static int gpu;

int nvmlInit_v2(void) { return INIT; }

int nvmlDeviceGetHandleByPciBusId_v2(const char *address, void **device) {
  *device = &gpu;
  return strcmp(address, "00000000:3b:00.0") ? 6 : 0;
}

int nvmlDeviceGetClockInfo(void *device, int which, unsigned *mhz) {
  *mhz = which == 1 ? 1650 : 1;
  return device == &gpu ? 0 : 2;
}

int REASONS(void *device, unsigned long long *reasons) {
  *reasons = 1ULL << 40 | 4;
  return device == &gpu ? 0 : 2;
}
