#include "tools/runner/session.hpp"

#include "runtime/base/failure.hpp"
#include "runtime/session/internals.hpp"
#include "tools/io/load.hpp"
#include "tools/text/terminal.hpp"

namespace samebit {

Session open_session(const Model& model, const SessionOptions& options) {
  Session session = unwrap(Session::create(model, options));
  const DeviceInfo& device = session.device();
  if (!device.notice.empty() && options.numerics == Numerics::kExact)
    print_message("note", text(device.id, " ", device.notice));
  return session;
}

std::vector<Tensor> run_graph(const Graph& graph, const std::vector<Tensor>& inputs,
                              const SessionOptions& options) {
  Session session = unwrap(Session::create(Internals::make_model(graph), options));
  std::vector<Tensor> outputs;
  for (const TensorView& view : unwrap(session.run(views_of(inputs))))
    outputs.push_back(Tensor::borrow(view).clone());
  return outputs;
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
