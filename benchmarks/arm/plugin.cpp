// A plugin for qemu-aarch64 7.2 that counts how often the guest executes each block of instructions.
//
// The guest calls syscall(kMark, path). That writes the counts since the last mark to the file, unless the
// path is null. Each line has a block's address and its count, and then its instructions, all in hexadecimal.
//
// Given costs=FILE, with an address and a number of cycles on each line, the plugin also makes the guest's
// clock advance by one nanosecond for each cycle. The guest's own profiler then reports cycles.
#include <cstdint>
#include <cstring>
#include <ctime>
#include <fstream>
#include <map>
#include <string_view>
#include <vector>

// Debian does not package qemu-plugin.h.
extern "C" {
struct Translation;
struct Instruction;
using Id = uint64_t;
void qemu_plugin_register_vcpu_tb_trans_cb(Id, void (*)(Id, Translation*));
void qemu_plugin_register_vcpu_syscall_cb(Id, void (*)(Id, unsigned, int64_t, uint64_t, uint64_t));
void qemu_plugin_register_vcpu_syscall_ret_cb(Id, void (*)(Id, unsigned, int64_t, int64_t));
void qemu_plugin_register_vcpu_tb_exec_inline(Translation*, int operation, void* counter, uint64_t step);
uint64_t qemu_plugin_tb_vaddr(const Translation*);
size_t qemu_plugin_tb_n_insns(const Translation*);
Instruction* qemu_plugin_tb_get_insn(const Translation*, size_t index);
const void* qemu_plugin_insn_data(const Instruction*);
}

namespace {

constexpr int64_t kMark = 0x5B17;  // No system call has this number.
constexpr int64_t kClockGettime = 113;
constexpr int kAdd = 0;
constexpr uint64_t kTicksPerCycle = 100;

std::map<std::pair<uint64_t, std::vector<uint32_t>>, uint64_t> counts;
std::map<uint64_t, double> costs;
uint64_t ticks = 0;
timespec* wanted_time = nullptr;

void on_translation(Id, Translation* block) {
  std::vector<uint32_t> words(qemu_plugin_tb_n_insns(block));
  for (size_t i = 0; i < words.size(); ++i)
    std::memcpy(&words[i], qemu_plugin_insn_data(qemu_plugin_tb_get_insn(block, i)), sizeof(uint32_t));
  const uint64_t address = qemu_plugin_tb_vaddr(block);
  qemu_plugin_register_vcpu_tb_exec_inline(block, kAdd, &counts[{address, words}], 1);
  if (const auto cost = costs.find(address); cost != costs.end()) {
    qemu_plugin_register_vcpu_tb_exec_inline(block, kAdd, &ticks,
                                             static_cast<uint64_t>(cost->second * kTicksPerCycle));
  }
}

// A 64-bit guest's addresses are the host's.
void on_call(Id, unsigned, int64_t number, uint64_t first, uint64_t second) {
  if (number == kClockGettime) wanted_time = reinterpret_cast<timespec*>(second);
  if (number != kMark) return;
  std::ofstream file;
  if (first != 0) file.open(reinterpret_cast<const char*>(first));
  for (auto& [block, count] : counts) {
    if (first != 0 && count > 0) {
      file << std::hex << block.first << ' ' << count;
      for (const uint32_t word : block.second) file << ' ' << word;
      file << '\n';
    }
    count = 0;
  }
}

void on_return(Id, unsigned, int64_t number, int64_t) {
  constexpr int64_t kSecond = 1'000'000'000;
  const auto cycles = static_cast<int64_t>(ticks / kTicksPerCycle);
  if (number == kClockGettime && !costs.empty()) *wanted_time = {cycles / kSecond, cycles % kSecond};
}

}  // namespace

extern "C" {
[[gnu::visibility("default")]] int qemu_plugin_version = 1;

[[gnu::visibility("default")]] int qemu_plugin_install(Id id, const void*, int count, char** arguments) {
  constexpr std::string_view kCosts = "costs=";
  for (int i = 0; i < count; ++i) {
    if (!std::string_view(arguments[i]).starts_with(kCosts)) return 1;
    std::ifstream file(arguments[i] + kCosts.size());
    for (uint64_t address = 0; file >> address;) file >> costs[address];
  }
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
  qemu_plugin_register_vcpu_syscall_cb(id, on_call);
  qemu_plugin_register_vcpu_syscall_ret_cb(id, on_return);
  return 0;
}
}
