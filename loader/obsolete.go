package loader

// obsoleteNames are the functions that had been replaced by CUDA 11.0, so that the cuda.h of every supported
// release turns the name into one with a suffix. The driver still exports the old functions, most of which take
// 32-bit sizes and addresses. A name that was replaced later may be meant, so this list never grows.
var obsoleteNames = []string{
	"cuArray3DCreate", "cuArray3DGetDescriptor", "cuArrayCreate", "cuArrayGetDescriptor", "cuCtxCreate", "cuCtxDestroy",
	"cuCtxPopCurrent", "cuCtxPushCurrent", "cuDevicePrimaryCtxRelease", "cuDevicePrimaryCtxReset", "cuDevicePrimaryCtxSetFlags",
	"cuDeviceTotalMem", "cuEventDestroy", "cuGraphicsResourceGetMappedPointer", "cuGraphicsResourceSetMapFlags", "cuLinkAddData",
	"cuLinkAddFile", "cuLinkCreate", "cuMemAlloc", "cuMemAllocHost", "cuMemAllocPitch", "cuMemFree", "cuMemGetAddressRange",
	"cuMemGetInfo", "cuMemHostGetDevicePointer", "cuMemHostRegister", "cuMemcpy2D", "cuMemcpy2DAsync", "cuMemcpy2DUnaligned",
	"cuMemcpy3D", "cuMemcpy3DAsync", "cuMemcpyAtoA", "cuMemcpyAtoD", "cuMemcpyAtoH", "cuMemcpyAtoHAsync", "cuMemcpyDtoA",
	"cuMemcpyDtoD", "cuMemcpyDtoDAsync", "cuMemcpyDtoH", "cuMemcpyDtoHAsync", "cuMemcpyHtoA", "cuMemcpyHtoAAsync", "cuMemcpyHtoD",
	"cuMemcpyHtoDAsync", "cuMemsetD16", "cuMemsetD2D16", "cuMemsetD2D32", "cuMemsetD2D8", "cuMemsetD32", "cuMemsetD8",
	"cuModuleGetGlobal", "cuStreamBeginCapture", "cuStreamDestroy", "cuTexRefGetAddress", "cuTexRefSetAddress",
	"cuTexRefSetAddress2D",
}
