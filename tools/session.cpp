#include "tools/session.hpp"

#include "runtime/graph/failure.hpp"
#include "tools/output/terminal.hpp"

namespace samebit {

Session open_session(const Model& model, const SessionOptions& options) {
  Session session = unwrap(Session::create(model, options));
  const DeviceInfo& device = session.device();
  if (!device.notice.empty() && options.numerics == Numerics::kExact)
    print_message("note", text(device.id, " ", device.notice));
  return session;
}

const char* name_of(Exactness exactness) {
  constexpr const char* kNames[] = {"exact", "flushes-subnormals", "inexact", "unusable"};
  return kNames[static_cast<int>(exactness)];
}

std::string describe_place(const Session& session) {
  const SessionOptions options = session.options();
  if (options.device == "cpu")
    return text(name_of(options.isa), " with ", options.threads,
                options.threads == 1 ? " thread" : " threads");
  return text(options.device, " (", session.device().name, ")",
              options.numerics == Numerics::kRelaxed ? " with relaxed numerics" : "");
}

}  // namespace samebit
