#include "tracer/probe/ranges.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <memory>
#include <utility>

#include "common/base/clock.h"

namespace flyball::tracer::probe {
namespace {

constexpr std::size_t kLongestName = 256;
constexpr std::size_t kMostRegisteredBytes = 4 << 20;
constexpr std::size_t kMostOpen = 4096;
constexpr std::size_t kMostEnded = 32768;

struct Node {
  Range range;
  std::uint64_t key = 0;  ///< The domain of one that was pushed, or the id of one that was started.
  Node* next = nullptr;
};

// None of these has a destructor, since a program may mark ranges while it exits.
std::atomic<bool> keeping;
std::atomic<Node*> ended_ranges;
std::atomic<std::size_t> ended_count;
std::atomic<std::uint64_t> lost;
std::atomic<Node*> started[kMostOpen];
std::atomic<std::uint64_t> last_id;
std::atomic<std::size_t> registered_bytes;
thread_local Node* pushed;
thread_local std::size_t depth;  // also counts the pushes that got no node

std::string name_of(const char* text) {
  return text != nullptr ? std::string(text, strnlen(text, kLongestName)) : "";
}

std::string name_of(const wchar_t* text) {
  std::string name;
  for (; text != nullptr && *text != 0 && name.size() < kLongestName; ++text)
    name += *text > 0 && *text < 128 ? static_cast<char>(*text) : '?';
  return name;
}

std::string name_of(const nvtx::Attributes* given) {
  if (given == nullptr || given->size < sizeof *given) return "";
  if (given->message_type == nvtx::kWide) return name_of(static_cast<const wchar_t*>(given->message));
  const bool is_text = given->message_type == nvtx::kAscii || given->message_type == nvtx::kRegistered;
  return is_text ? name_of(static_cast<const char*>(given->message)) : "";
}

template <class Message>
Node* open(const Message* message, std::uint64_t key, Node* next = nullptr) noexcept try {
  return new Node{
      {name_of(message), steady_nanos(), 0, static_cast<std::uint32_t>(syscall(SYS_gettid))}, key, next};
} catch (...) {
  return nullptr;
}

void end_range(Node* node) {
  if (!keeping || ended_count >= kMostEnded) {
    lost += keeping ? 1 : 0;
    delete node;
    return;
  }
  ++ended_count;
  node->range.end = steady_nanos();
  node->next = ended_ranges;
  while (!ended_ranges.compare_exchange_weak(node->next, node)) {
  }
}

template <class Message>
int push(std::uintptr_t domain, const Message* message) {
  if (depth++ >= kMostOpen) return nvtx::kNoDepth;
  if (Node* node = open(message, domain, pushed)) pushed = node;
  return nvtx::kNoDepth;
}

int pop(std::uintptr_t domain) {
  if (depth > kMostOpen) return --depth, nvtx::kNoDepth;
  Node** link = &pushed;
  while (*link != nullptr && (*link)->key != domain) link = &(*link)->next;
  if (*link == nullptr) return nvtx::kNoDepth;
  --depth;
  end_range(std::exchange(*link, (*link)->next));
  return nvtx::kNoDepth;
}

/// Its id gives its place. Places that long ranges hold are passed over, unless very many are.
template <class Message>
std::uint64_t start(std::uintptr_t /*domain*/, const Message* message) {
  std::uint64_t id = ++last_id;
  for (int tries = 0; tries < 64 && started[id % kMostOpen] != nullptr; ++tries) id = ++last_id;
  delete started[id % kMostOpen].exchange(open(message, id));
  return id;
}

void end(std::uintptr_t /*domain*/, std::uint64_t id) {
  Node* node = started[id % kMostOpen].exchange(nullptr);
  if (node == nullptr) return;
  node->key == id ? end_range(node) : delete started[id % kMostOpen].exchange(node);
}

/// The handle is a copy of the text, which lasts as long as the program. Null names nothing.
template <class Letter>
const char* register_name(std::uintptr_t /*domain*/, const Letter* text) noexcept try {
  constexpr std::size_t kOverhead = 32;
  const std::string name = name_of(text);
  return (registered_bytes += name.size() + kOverhead) <= kMostRegisteredBytes ? strdup(name.c_str())
                                                                               : nullptr;
} catch (...) {
  return nullptr;
}

/// Two libraries that name the same domain share its stack of ranges. XLA's gets none: given one, it
/// takes Nsight to be there, and no longer labels kernels for its own profiler.
template <class Letter>
std::uintptr_t create_domain(const Letter* text) noexcept try {
  const std::string name = name_of(text);
  return name == "TSL" ? 0 : std::hash<std::string>{}(name) | 1;
} catch (...) {
  return 1;
}

template <auto kCall, class... Arguments>
auto in_no_domain(Arguments... arguments) {
  return kCall(0, arguments...);
}

class Module {
 public:
  Module(const nvtx::Callbacks& callbacks, int which) {
    if (callbacks.get_module(which, &table_, &count_) == 0) count_ = 0;
  }

  template <class Function>
  void set(unsigned place, Function* function) const {
    if (place < count_ && table_[place] != nullptr)
      *table_[place] = reinterpret_cast<nvtx::Function>(function);
  }

 private:
  nvtx::Function** table_ = nullptr;
  unsigned count_ = 0;
};

template <class Message>
void listen_with(const Module& core, unsigned start_place, unsigned push_place) {
  core.set(start_place, in_no_domain<start<Message>, const Message*>);
  core.set(push_place, in_no_domain<push<Message>, const Message*>);
}

}  // namespace

bool listen_to_nvtx(nvtx::GetTable get_table) {
  const auto* callbacks = static_cast<const nvtx::Callbacks*>(get_table(nvtx::kCallbacks));
  if (callbacks == nullptr || callbacks->size < sizeof *callbacks) return false;
  const Module core(*callbacks, nvtx::kCore);
  listen_with<nvtx::Attributes>(core, nvtx::kStartEx, nvtx::kPushEx);
  listen_with<char>(core, nvtx::kStartA, nvtx::kPushA);
  listen_with<wchar_t>(core, nvtx::kStartW, nvtx::kPushW);
  core.set(nvtx::kEnd, in_no_domain<end, std::uint64_t>);
  core.set(nvtx::kPop, in_no_domain<pop>);
  const Module domains(*callbacks, nvtx::kDomains);
  domains.set(nvtx::kDomainStart, start<nvtx::Attributes>);
  domains.set(nvtx::kDomainEnd, end);
  domains.set(nvtx::kDomainPush, push<nvtx::Attributes>);
  domains.set(nvtx::kDomainPop, pop);
  domains.set(nvtx::kRegisterA, register_name<char>);
  domains.set(nvtx::kRegisterW, register_name<wchar_t>);
  domains.set(nvtx::kCreateA, create_domain<char>);
  domains.set(nvtx::kCreateW, create_domain<wchar_t>);
  return true;
}

void keep_ranges(bool on) { keeping = on; }

std::uint64_t take_ranges(const std::function<void(const Range&)>& take) {
  ended_count = 0;
  for (std::unique_ptr<Node> node(ended_ranges.exchange(nullptr)); node; node.reset(node->next))
    take(node->range);
  return lost.exchange(0);
}

}  // namespace flyball::tracer::probe
