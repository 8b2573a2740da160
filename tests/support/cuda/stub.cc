// Stand-in CUDA libraries, over which ONNX Runtime's real CUDA provider runs with no GPU.
// Kernels are logged and never executed, so every result is zero. Device memory is host memory.
// A call that real CUDA would refuse is logged as a "Fault".
//
// CUDA_STUB_SM is the architecture (90), and CUDA_STUB_MEMORY_MB the card's memory (81920).

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <utility>

namespace {

using std::string;
using std::to_string;

constexpr int kSuccess = 0, kOutOfMemory = 2, kNoSuchDevice = 101, kBarredByCapture = 900;
constexpr int kNoKernelImage = 209;
constexpr size_t kDefaultSharedBytes = 48 << 10;  // a kernel must opt in to more
constexpr size_t kLargestRealCopy = 1 << 20;  // larger ones are skipped, to leave pages untouched

struct Dim3 {
  unsigned x, y, z;
};
struct LaunchConfig {
  Dim3 grid, block;
  size_t shared_bytes;
  void* stream;
};

// Never destroyed: the provider still calls in while the process exits.
auto& lock = *new std::recursive_mutex;
auto& events = *new string;
auto& kernel_names = *new std::map<const void*, string>;
auto& opted_in_kernels = *new std::set<const void*>;
auto& allocations = *new std::map<void*, size_t>;
size_t allocated_bytes = 0, peak_bytes = 0;
std::atomic<int> open_captures = 0;
std::atomic<long> last_handle = 0x1000;
thread_local bool capturing = false;
thread_local int last_error = kSuccess;
thread_local LaunchConfig pushed_config;

long setting(const char* name, long otherwise) {
  const char* value = getenv(name);
  return value ? atol(value) : otherwise;
}
int architecture() { return setting("CUDA_STUB_SM", 90); }
// The wheel of ONNX Runtime 1.32 has code for these, and no PTX for any others.
bool has_code() { return (architecture() >= 75 && architecture() <= 90) || architecture() / 10 == 12; }
size_t total_bytes() { return setting("CUDA_STUB_MEMORY_MB", 81920) << 20; }

int record(const string& event) {
  std::lock_guard guard(lock);
  events += (capturing ? "[captured] " : "") + event + "\n";
  return kSuccess;
}

// For the calls that a capture in global mode bars, in every thread of the process.
int record_unsafe(const string& event) {
  if (!open_captures) return record(event);
  record("Fault during a capture: " + event);
  return kBarredByCapture;
}

int launch(const void* kernel, const LaunchConfig& config) {
  std::lock_guard guard(lock);
  if (!has_code()) return last_error = kNoKernelImage;
  const string& name = kernel_names[kernel];
  if (config.shared_bytes > kDefaultSharedBytes && !opted_in_kernels.count(kernel))
    record("Fault of too much shared memory: " + name);
  return record("Kernel " + name + " " + to_string(config.grid.x * config.grid.y * config.grid.z));
}

string describe_copy(int kind, size_t bytes) {
  const char* kinds[] = {"H2H", "H2D", "D2H", "D2D", "Default"};
  return string(kinds[kind]) + " " + to_string(bytes);
}

void copy(void* to, const void* from, size_t bytes) {
  if (bytes <= kLargestRealCopy) memmove(to, from, bytes);
}

int new_handle(void** handle) {
  *handle = reinterpret_cast<void*>(last_handle += 16);
  return kSuccess;
}

template <typename T>
int answer(T* place, T value) {
  *place = value;
  return kSuccess;
}

// Structures are filled by CUDA 13's offsets, so that building this needs no CUDA headers.
template <typename T>
void put(char* structure, int offset, T value) {
  memcpy(structure + offset, &value, sizeof value);
}

}  // namespace

extern "C" {

// What the tests read.
const char* stub_take_events() {
  static string taken;
  std::lock_guard guard(lock);
  taken = std::move(events);
  events.clear();
  return taken.c_str();
}
size_t stub_allocated_bytes() { return allocated_bytes; }
size_t stub_take_peak_bytes() {
  std::lock_guard guard(lock);
  size_t peak = peak_bytes;
  peak_bytes = allocated_bytes;
  return peak;
}

// The device.
int cudaGetDeviceCount(int* count) { return answer(count, 1); }
int cudaGetDevice(int* number) { return answer(number, 0); }
int cuDeviceGet(int* device, int number) { return number ? kNoSuchDevice : answer(device, 0); }
int cudaDriverGetVersion(int* version) { return answer(version, 13000); }
int cudaRuntimeGetVersion(int* version) { return answer(version, 13000); }
int cudaGetLastError() { return std::exchange(last_error, kSuccess); }
const char* cudaGetErrorName(int error) {
  return error == kNoKernelImage ? "cudaErrorNoKernelImageForDevice" : "stub";
}
const char* cudaGetErrorString(int error) { return error == kOutOfMemory ? "out of memory" : "stub"; }

int cudaGetDeviceProperties(char* properties, int) {
  memset(properties, 0, 1008);
  strcpy(properties, "CUDA stub");
  put<size_t>(properties, 288, total_bytes());         // totalGlobalMem
  put<size_t>(properties, 296, kDefaultSharedBytes);   // sharedMemPerBlock
  put(properties, 304, 65536);                         // regsPerBlock
  put(properties, 308, 32);                            // warpSize
  put(properties, 320, 1024);                          // maxThreadsPerBlock
  put(properties, 324, Dim3{1024, 1024, 64});          // maxThreadsDim
  put(properties, 336, Dim3{0x7fffffff, 65535, 65535});  // maxGridSize
  put(properties, 360, architecture() / 10);           // major
  put(properties, 364, architecture() % 10);           // minor
  put(properties, 384, 132);                           // multiProcessorCount
  put(properties, 596, 50 << 20);                      // l2CacheSize
  put(properties, 604, 2048);                          // maxThreadsPerMultiProcessor
  put<size_t>(properties, 624, 233472);                // sharedMemPerMultiprocessor
  put(properties, 632, 65536);                         // regsPerMultiprocessor
  put(properties, 668, 1);                             // cooperativeLaunch
  put<size_t>(properties, 672, 232448);                // sharedMemPerBlockOptin
  put(properties, 688, 32);                            // maxBlocksPerMultiProcessor
  return kSuccess;
}

int cudaDeviceGetAttribute(int* value, int attribute, int) {
  const std::map<int, int> values = {
      {1, 1024},                   // MaxThreadsPerBlock
      {5, 0x7fffffff},             // MaxGridDimX
      {6, 65535},                  // MaxGridDimY
      {7, 65535},                  // MaxGridDimZ
      {8, kDefaultSharedBytes},    // MaxSharedMemoryPerBlock
      {10, 32},                    // WarpSize
      {16, 132},                   // MultiProcessorCount
      {75, architecture() / 10},   // ComputeCapabilityMajor
      {76, architecture() % 10},   // ComputeCapabilityMinor
      {81, 233472},                // MaxSharedMemoryPerMultiprocessor
      {97, 232448},                // MaxSharedMemoryPerBlockOptin
  };
  return answer(value, values.count(attribute) ? values.at(attribute) : 1);
}
int cuDeviceGetAttribute(int* value, int attribute, int device) {
  return cudaDeviceGetAttribute(value, attribute, device);
}

// Kernels.
void** __cudaRegisterFatBinary(void*) {
  static void* handle;
  return &handle;
}
void __cudaRegisterFunction(void**, const char* kernel, char*, const char* name) {
  kernel_names[kernel] = name;
}
int __cudaPushCallConfiguration(Dim3 grid, Dim3 block, size_t shared_bytes, void* stream) {
  return answer(&pushed_config, {grid, block, shared_bytes, stream});
}
int __cudaPopCallConfiguration(Dim3* grid, Dim3* block, size_t* shared_bytes, void** stream) {
  *grid = pushed_config.grid;
  *block = pushed_config.block;
  *shared_bytes = pushed_config.shared_bytes;
  return answer(stream, pushed_config.stream);
}
int __cudaGetKernel(const void** kernel, const void* function) { return answer(kernel, function); }
int cudaLaunchKernel(const void* kernel, Dim3 grid, Dim3 block, void**, size_t shared_bytes) {
  return launch(kernel, {grid, block, shared_bytes});
}
int __cudaLaunchKernel(const void*, Dim3, Dim3, void**, size_t)
    __attribute__((alias("cudaLaunchKernel")));
int cudaLaunchCooperativeKernel(const void*, Dim3, Dim3, void**, size_t)
    __attribute__((alias("cudaLaunchKernel")));
int cudaLaunchKernelExC(const LaunchConfig* config, const void* kernel) {
  return launch(kernel, *config);
}
int cudaLaunchHostFunc(void*, void (*function)(void*), void* data) {
  function(data);
  return record("HostFunction");
}
int cudaFuncSetAttribute(const void* kernel) {
  std::lock_guard guard(lock);
  opted_in_kernels.insert(kernel);
  return kSuccess;
}
int cudaFuncGetAttributes(char* attributes, const void*) {
  memset(attributes, 0, 144);
  put(attributes, 24, 1024);            // maxThreadsPerBlock
  put(attributes, 28, 32);              // numRegs
  put(attributes, 32, architecture());  // ptxVersion
  put(attributes, 36, architecture());  // binaryVersion
  return kSuccess;
}
int cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks) { return answer(blocks, 2); }
int cublasCreate_v2(void** handle) { return new_handle(handle) | record_unsafe("BlasCreate"); }
int cublasLtCreate(void** handle) { return new_handle(handle); }
int cublasGetMathMode(void*, int* mode) { return answer(mode, 0); }

// Memory.
int cudaMemGetInfo(size_t* free, size_t* total) {
  *total = total_bytes();
  return answer(free, total_bytes() - allocated_bytes);
}
int cuMemGetInfo_v2(size_t*, size_t*) __attribute__((alias("cudaMemGetInfo")));
int cudaMalloc(void** pointer, size_t bytes) {
  std::lock_guard guard(lock);
  if (allocated_bytes + bytes > total_bytes()) return kOutOfMemory;
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  *pointer = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
  allocations[*pointer] = bytes;
  peak_bytes = std::max(peak_bytes, allocated_bytes += bytes);
  return record_unsafe("Malloc " + to_string(bytes));
}
int cudaFree(void* pointer) {
  std::lock_guard guard(lock);
  size_t bytes = allocations[pointer];
  allocations.erase(pointer);
  allocated_bytes -= bytes;
  munmap(pointer, bytes);
  return record_unsafe("Free " + to_string(bytes));
}
int cudaMallocHost(void** pointer, size_t bytes) {
  posix_memalign(pointer, 512, bytes);
  return record_unsafe("MallocHost");
}
int cudaHostAlloc(void**, size_t) __attribute__((alias("cudaMallocHost")));
int cudaFreeHost(void* pointer) {
  free(pointer);
  return record_unsafe("FreeHost");
}
int cudaMemcpy(void* to, const void* from, size_t bytes, int kind) {
  copy(to, from, bytes);
  return record_unsafe("Memcpy " + describe_copy(kind, bytes));
}
int cudaMemcpyAsync(void* to, const void* from, size_t bytes, int kind) {
  copy(to, from, bytes);
  return record("MemcpyAsync " + describe_copy(kind, bytes));
}
int cudaMemcpy2DAsync() { return record("MemcpyAsync 2D"); }
int cudaMemcpyFromSymbol(void* to, const void*, size_t bytes) {
  memset(to, 0, bytes);
  return record_unsafe("MemcpyFromSymbol");
}
int cudaMemset() { return record_unsafe("Memset"); }
int cudaMemsetAsync() { return record("MemsetAsync"); }

// Streams and graphs.
int cudaStreamCreate(void** stream) { return new_handle(stream); }
int cudaStreamCreateWithFlags(void** stream) { return new_handle(stream); }
int cudaStreamCreateWithPriority(void** stream) { return new_handle(stream); }
int cudaEventCreate(void** event) { return new_handle(event); }
int cudaEventCreateWithFlags(void** event) { return new_handle(event); }
int cudaStreamSynchronize() { return record_unsafe("Synchronize stream"); }
int cudaDeviceSynchronize() { return record_unsafe("Synchronize device"); }
int cudaEventSynchronize() { return record_unsafe("Synchronize event"); }
int cudaStreamBeginCapture() {
  record("BeginCapture");
  capturing = true;
  ++open_captures;
  std::this_thread::yield();  // gives other threads the chance to collide, even on one core
  return kSuccess;
}
int cudaStreamEndCapture(void*, void** graph) {
  capturing = false;
  --open_captures;
  return new_handle(graph);
}
int cudaStreamIsCapturing(void*, int* status) { return answer(status, int{capturing}); }
int cudaGraphInstantiate(void** executable) { return new_handle(executable); }
int cudaGraphLaunch() { return record("GraphLaunch"); }
int cudaGraphExecDestroy() { return record("GraphDestroy"); }
}
