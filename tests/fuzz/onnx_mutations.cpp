// Changes to one field of a protobuf message, with the lengths around it mended. No schema is needed:
// whatever parses as a message is taken for one.

#include <algorithm>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <vector>

#include "tests/fuzz/target.hpp"
#include "tests/trials/random.hpp"

namespace samebit::fuzz {
namespace {

using test::Random;
using Wire = protozero::pbf_wire_type;

struct Field {
  uint32_t tag;
  Wire wire;
  uint64_t number = 0;
  std::string bytes;
};
using Fields = std::vector<Field>;

/// Empty if the bytes are no message.
Fields parse(const std::string& message) try {
  Fields fields;
  for (protozero::pbf_reader reader(message); reader.next();) {
    Field& field = fields.emplace_back(Field{reader.tag(), reader.wire_type()});
    switch (field.wire) {
      case Wire::varint: field.number = reader.get_uint64(); break;
      case Wire::fixed32: field.number = reader.get_fixed32(); break;
      case Wire::fixed64: field.number = reader.get_fixed64(); break;
      default: field.bytes = reader.get_bytes();
    }
  }
  return fields;
} catch (const protozero::exception&) {
  return {};
}

std::string serialize(const Fields& fields) {
  std::string message;
  protozero::pbf_writer writer(message);
  for (const Field& field : fields) {
    switch (field.wire) {
      case Wire::varint: writer.add_uint64(field.tag, field.number); break;
      case Wire::fixed32: writer.add_fixed32(field.tag, static_cast<uint32_t>(field.number)); break;
      case Wire::fixed64: writer.add_fixed64(field.tag, field.number); break;
      default: writer.add_bytes(field.tag, field.bytes);
    }
  }
  return message;
}

int64_t any_index(Random& random, size_t size) { return random.between(0, static_cast<int64_t>(size) - 1); }

uint64_t any_number(Random& random) {
  return random.one_in(4) ? kEdges[any_index(random, std::size(kEdges))]
                          : random.between(-3, random.among({4, 4, 24}));
}

void change_leaf(Field& field, Random& random) {
  std::string& bytes = field.bytes;
  if (field.wire == Wire::fixed32) {
    field.number = std::bit_cast<uint32_t>(random.number(test::Numbers::kExtreme));
  } else if (field.wire != Wire::length_delimited) {
    field.number = any_number(random);
  } else if (!bytes.empty() && bytes.size() % sizeof(int64_t) == 0 && random.one_in(2)) {
    const uint64_t element = any_number(random);
    std::memcpy(&bytes[any_index(random, bytes.size() / sizeof element) * sizeof element], &element,
                sizeof element);
  } else {
    const size_t size = bytes.size();
    bytes.resize(size + 8);
    bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
  }
}

/// `donor` is the same kind of message. Its fields rewire a node, change an operator or add an attribute.
void mutate(Fields& fields, const Fields& donor, Random& random, int depth) {
  constexpr uint32_t kGraph = 7;
  constexpr int kMaxDepth = 16;
  auto chosen = fields.begin() + any_index(random, fields.size());
  const auto graph =
      std::find_if(fields.begin(), fields.end(), [](const Field& f) { return f.tag == kGraph; });
  if (depth == 0 && graph != fields.end() && !random.one_in(5)) chosen = graph;

  Fields alike;
  std::copy_if(donor.begin(), donor.end(), std::back_inserter(alike),
               [&](const Field& field) { return field.tag == chosen->tag; });
  const Field other = alike.empty() ? *chosen : alike[any_index(random, alike.size())];
  Fields inner = parse(chosen->bytes);
  if (!inner.empty() && depth < kMaxDepth && !random.one_in(depth == 0 ? 50 : 6)) {
    mutate(inner, parse(other.bytes), random, depth + 1);
    chosen->bytes = serialize(inner);
    return;
  }
  switch (random.between(0, 5)) {
    case 0: fields.erase(chosen); break;
    case 1: fields.insert(chosen, donor.empty() ? other : donor[any_index(random, donor.size())]); break;
    case 2: *chosen = other; break;
    default: change_leaf(*chosen, random);
  }
}

/// Returns the size of what it wrote, or 0.
size_t write_mutant(const std::string& message, const std::string& donor, uint8_t* out, size_t max_size,
                    Random& random) {
  Fields fields = parse(message);
  if (fields.empty()) return 0;
  mutate(fields, parse(donor), random, 0);
  const std::string mutant = serialize(fields);
  if (mutant.size() > max_size) return 0;
  std::copy(mutant.begin(), mutant.end(), out);
  return mutant.size();
}

}  // namespace
}  // namespace samebit::fuzz

// NOLINTBEGIN(readability-identifier-naming): the names are libFuzzer's.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  samebit::test::Random random(seed);
  const std::string message(data, data + size);
  const size_t written =
      random.one_in(6) ? 0 : samebit::fuzz::write_mutant(message, message, data, max_size, random);
  return written > 0 ? written : LLVMFuzzerMutate(data, size, max_size);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* first, size_t first_size, const uint8_t* second,
                                            size_t second_size, uint8_t* out, size_t max_size,
                                            unsigned seed) {
  samebit::test::Random random(seed);
  return samebit::fuzz::write_mutant({first, first + first_size}, {second, second + second_size}, out,
                                     max_size, random);
}
// NOLINTEND(readability-identifier-naming)
