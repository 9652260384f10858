// A stand-in CUDA driver that runs the scan's kernels on the host. It is stricter than a real one, to show
// mistakes: work on a stream happens only when someone waits for it, GPU memory starts as rubbish and ends at
// a guard page, and the host cannot touch it. STANDIN_GPU_BYTES limits that memory, and STANDIN_GPUS=0 hides
// the GPU.
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "scan/gpu/heap_job.h"
#include "scan/gpu/job.h"
#include "scan/gpu/page_job.h"

namespace {

using Address = unsigned long long;

constexpr int kInvalidValue = 1;
constexpr int kOutOfMemory = 2;
constexpr int kNotInitialized = 3;
constexpr int kNoDevice = 100;
constexpr int kInvalidImage = 200;
constexpr int kInvalidContext = 201;
constexpr int kCaptureRelaxed = 2;
constexpr std::size_t kPage = 4096;
constexpr int kTallestGrid = 3;  // A real one has 65,535 rows, which only a very wide table needs more than.

struct Stream {
  std::deque<std::function<void()>> work;
  std::size_t done = 0;
};

struct Event {
  Stream* stream = nullptr;
  std::size_t after = 0;
};

struct Module {
  void* library;
};

struct Kernel {
  void* body;
  std::function<void()> (*bind)(void* body, const void* parameter);
  unsigned* thread;
  unsigned* block;
};

struct Allocation {
  char* pages;
  std::size_t span;
  std::size_t size;
};

// Never destroyed, since buffers may be freed as a program exits.
struct Gpu {
  std::mutex mutex;
  std::map<Address, Allocation> memory;
  std::map<const void*, std::size_t> pinned;
  std::deque<Kernel> kernels;
  std::size_t used = 0;
  Stream default_stream;
  std::set<Stream*> streams{&default_stream};
  pid_t started_in = 0;
  int capture_breakers = 0;
}& gpu = *new Gpu;

thread_local int contexts = 0;
thread_local int capture_mode = 0;

std::size_t setting(const char* name, std::size_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::strtoull(text, nullptr, 10) : otherwise;
}

bool on_main_thread() { return syscall(SYS_gettid) == getpid(); }

template <class Body>
int in_context(Body body) {
  if (contexts == 0) return kInvalidContext;
  const std::lock_guard lock(gpu.mutex);
  if (!on_main_thread() && capture_mode != kCaptureRelaxed) ++gpu.capture_breakers;
  return body();
}

bool on_gpu(Address address, std::size_t size) {
  auto found = gpu.memory.upper_bound(address);
  if (found == gpu.memory.begin()) return false;
  --found;
  return address + size <= found->first + found->second.size;
}

bool is_pinned(const void* address) {
  auto found = gpu.pinned.upper_bound(address);
  if (found == gpu.pinned.begin()) return false;
  --found;
  return address < static_cast<const char*>(found->first) + found->second;
}

void protect(int access) {
  for (const auto& [address, allocation] : gpu.memory) mprotect(allocation.pages, allocation.span, access);
}

Stream& or_default(Stream* stream) { return stream != nullptr ? *stream : gpu.default_stream; }

int run_until(Stream& stream, std::size_t count) {
  protect(PROT_READ | PROT_WRITE);
  for (; stream.done < count; ++stream.done, stream.work.pop_front()) stream.work.front()();
  protect(PROT_NONE);
  return 0;
}

int drain(Stream& stream) { return run_until(stream, stream.done + stream.work.size()); }

int copy(void* to, const void* from, std::size_t size, Stream* stream, Address device, const void* host) {
  return in_context([&] {
    if (!on_gpu(device, size)) return kInvalidValue;
    or_default(stream).work.emplace_back([=] { std::memcpy(to, from, size); });
    return is_pinned(host) ? 0 : drain(or_default(stream));
  });
}

// One block's threads. Each is started once, and then runs one block after another. They change places by the
// compiler's own jumps, since swapcontext makes a system call each time.
struct Fibres {
  static constexpr std::size_t kStack = 256 << 10;
  using Place = void* [5];

  Place scheduler{};
  Place threads[flyball::scan::kBlockThreads]{};
  char* stacks = nullptr;
  std::function<void()> body;
  std::size_t running = 0;
  std::size_t finished = 0;
}& fibres = *new Fibres;

[[gnu::noinline]] void jump_to(Fibres::Place place) { __builtin_longjmp(place, 1); }

void save_and_jump(Fibres::Place from, Fibres::Place to) {
  if (__builtin_setjmp(from) == 0) jump_to(to);
}

// Through a pointer, or else the compiler would trust the registers that the function seems to leave alone.
auto* const volatile change_places = save_and_jump;

void barrier() { change_places(fibres.threads[fibres.running], fibres.scheduler); }

[[noreturn]] void run_thread() {
  for (;; ++fibres.finished) barrier(), fibres.body();
}

void start_thread() {
  static ucontext_t thread;
  getcontext(&thread);
  thread.uc_stack = {.ss_sp = fibres.stacks + fibres.running * Fibres::kStack, .ss_size = Fibres::kStack};
  thread.uc_link = nullptr;
  makecontext(&thread, run_thread, 0);
  if (__builtin_setjmp(fibres.scheduler) == 0) setcontext(&thread);
}

void run_block(const Kernel& kernel) {
  const std::size_t count = std::size(fibres.threads);
  if (fibres.stacks == nullptr) {
    fibres.stacks = static_cast<char*>(
        mmap(nullptr, Fibres::kStack * count, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    auto* const volatile start = start_thread;
    for (fibres.running = 0; fibres.running < count; ++fibres.running) start();
  }
  // The order changes at each barrier, so that code which lacks one goes wrong.
  fibres.finished = 0;
  for (bool backward = false; fibres.finished == 0; backward = !backward) {
    for (std::size_t i = 0; i < count; ++i) {
      kernel.thread[0] = fibres.running = backward ? count - 1 - i : i;
      change_places(fibres.scheduler, fibres.threads[fibres.running]);
    }
  }
  if (fibres.finished != count)
    std::fputs("stand-in CUDA: only some threads reached a barrier\n", stderr), std::abort();
}

/// A launch copies the kernel's parameter, so it has to know the type.
template <class Parameter>
std::function<void()> bound(void* body, const void* parameter) {
  return [body, copy = *static_cast<const Parameter*>(parameter)] {
    reinterpret_cast<void (*)(Parameter)>(body)(copy);
  };
}

}  // namespace

extern "C" {

int cuInit(unsigned) {
  if (gpu.started_in == 0) gpu.started_in = getpid();
  return setting("STANDIN_GPUS", 1) > 0 ? 0 : kNoDevice;
}
int cuDriverGetVersion(int* version) { return *version = 13000, 0; }
int cuDeviceGetCount(int* count) { return *count = 1, 0; }
int cuDeviceGet(int* device, int ordinal) { return *device = ordinal, 0; }
int cuDeviceGetName(char* name, int size, int) { return std::snprintf(name, size, "Stand-in GPU"), 0; }
int cuGetExportTable(const void**, const void*) { return kInvalidValue; }  // The real NVRTC asks.
int cuDeviceGetUuid_v2(void*, int) { return kInvalidValue; }
int cuDeviceGetAttribute(int* value, int which, int) {
  return *value = which == 75 ? setting("STANDIN_MAJOR", 9) : which == 6 ? kTallestGrid : 0, 0;
}
int cuGetErrorString(int code, const char** text) {
  return *text = code == kOutOfMemory ? "out of memory" : nullptr, 0;
}

int cuDevicePrimaryCtxRetain(void** context, int) { return *context = &gpu, 0; }
int cuCtxPushCurrent_v2(void*) {
  if (gpu.started_in != 0 && gpu.started_in != getpid()) return kNotInitialized;
  return ++contexts, 0;
}
int cuCtxPopCurrent_v2(void**) { return --contexts, 0; }
int cuThreadExchangeStreamCaptureMode(int* mode) { return std::swap(*mode, capture_mode), 0; }
int cuCtxSynchronize() {
  return in_context([] {
    if (!on_main_thread()) ++gpu.capture_breakers;
    for (Stream* stream : gpu.streams) {
      if (!stream->work.empty()) drain(*stream);
    }
    return 0;
  });
}

int cuMemAlloc_v2(Address* address, std::size_t size) {
  return in_context([&] {
    if (size == 0) return kInvalidValue;
    if (gpu.used + size > setting("STANDIN_GPU_BYTES", 1ULL << 32)) return kOutOfMemory;
    const std::size_t span = (size + kPage - 1) / kPage * kPage;
    auto* pages = static_cast<char*>(
        mmap(nullptr, span + kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    std::memset(pages, 0xA5, span);
    mprotect(pages, span + kPage, PROT_NONE);
    *address = reinterpret_cast<Address>(pages + (span - size) / 256 * 256);
    gpu.memory[*address] = {pages, span, size};
    gpu.used += size;
    return 0;
  });
}

int cuMemFree_v2(Address address) {
  return in_context([&] {
    const Allocation allocation = gpu.memory.extract(address).mapped();
    gpu.used -= allocation.size;
    return munmap(allocation.pages, allocation.span + kPage);
  });
}

int cuMemHostRegister_v2(void* bytes, std::size_t size, unsigned) {
  return in_context([&] { return gpu.pinned[bytes] = size, 0; });
}
int cuMemHostUnregister(void* bytes) {
  return in_context([&] { return gpu.pinned.erase(bytes) == 1 ? 0 : kInvalidValue; });
}

int cuMemcpyHtoDAsync_v2(Address to, const void* from, std::size_t size, Stream* stream) {
  return copy(reinterpret_cast<void*>(to), from, size, stream, to, from);
}
int cuMemcpyDtoHAsync_v2(void* to, Address from, std::size_t size, Stream* stream) {
  return copy(to, reinterpret_cast<const void*>(from), size, stream, from, to);
}

int cuMemsetD8Async(Address to, unsigned char byte, std::size_t size, Stream* stream) {
  return in_context([&] {
    if (!on_gpu(to, size)) return kInvalidValue;
    return or_default(stream).work.emplace_back(
               [=] { std::memset(reinterpret_cast<void*>(to), byte, size); }),
           0;
  });
}

int cuStreamCreate(Stream** stream, unsigned) {
  return in_context([&] { return gpu.streams.insert(*stream = new Stream), 0; });
}
int cuStreamDestroy_v2(Stream* stream) {
  return in_context([&] { return gpu.streams.erase(stream), delete stream, 0; });
}
int cuStreamSynchronize(Stream* stream) {
  return in_context([&] { return drain(or_default(stream)); });
}

int cuEventCreate(Event** event, unsigned) {
  return in_context([&] { return *event = new Event, 0; });
}
int cuEventDestroy_v2(Event* event) { return delete event, 0; }
int cuEventRecord(Event* event, Stream* stream) {
  return in_context([&] { return *event = {stream, stream->done + stream->work.size()}, 0; });
}
/// Each call lets the stream take one step, so a caller has to keep asking.
int cuEventQuery(Event* event) {
  constexpr int kNotReady = 600;
  return in_context([&] {
    Stream& stream = *event->stream;
    if (const int code = run_until(stream, std::min(stream.done + 1, event->after)); code != 0) return code;
    return stream.done < event->after ? kNotReady : 0;
  });
}
int cuEventSynchronize(Event* event) {
  return in_context([&] { return run_until(*event->stream, event->after); });
}

int cuModuleLoadData(Module** module, const char* image) {
  return in_context([&] {
    char* bytes = nullptr;
    const auto size = static_cast<ssize_t>(std::strtoul(image, &bytes, 10));
    if (size == 0) return kInvalidImage;
    const int fd = memfd_create("kernels", MFD_CLOEXEC);
    if (write(fd, bytes + 1, size) != size) return kInvalidImage;
    void* library = dlopen(("/proc/self/fd/" + std::to_string(fd)).c_str(), RTLD_NOW);
    if (library == nullptr) return kInvalidImage;
    *static_cast<void (**)()>(dlsym(library, "__syncthreads")) = barrier;
    return *module = new Module{library}, 0;
  });
}

/// The descriptor stays open, since the loader knows a library by its path.
int cuModuleUnload(Module* module) { return delete module, 0; }

int cuModuleGetFunction(Kernel** kernel, Module* module, const char* name) {
  return in_context([&] {
    const auto index = [module](const char* which) {
      return static_cast<unsigned*>(dlsym(module->library, which));
    };
    const auto bind = std::string_view(name).starts_with("pages_")  ? bound<flyball::scan::PageJob>
                      : std::string_view(name).starts_with("heap_") ? bound<flyball::scan::heap::HeapJob>
                                                                    : bound<flyball::scan::Job>;
    *kernel = &gpu.kernels.emplace_back(
        Kernel{dlsym(module->library, name), bind, index("threadIdx"), index("blockIdx")});
    return (*kernel)->body != nullptr ? 0 : kInvalidValue;
  });
}

int cuLaunchKernel(const Kernel* kernel, unsigned across, unsigned down, unsigned, unsigned threads, unsigned,
                   unsigned, unsigned, Stream* stream, void** parameters, void**) {
  return in_context([&] {
    if (across == 0 || down == 0 || down > kTallestGrid || threads != std::size(fibres.threads))
      return kInvalidValue;
    stream->work.emplace_back([=, body = kernel->bind(kernel->body, parameters[0])] {
      fibres.body = body;
      for (unsigned block = across * down; block-- > 0; run_block(*kernel)) {
        kernel->block[0] = block % across;
        kernel->block[1] = block / across;
      }
    });
    return 0;
  });
}

bool standin_has_context() { return contexts > 0; }

/// The calls by other threads that could have broken a graph's capture on the main one.
int standin_capture_breakers() { return gpu.capture_breakers; }

/// For tests of leaks.
std::size_t standin_gpu_bytes() { return gpu.used; }
}
