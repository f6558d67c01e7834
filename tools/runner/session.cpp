#include "tools/runner/session.hpp"

#include "converter/options/notes.hpp"
#include "runtime/base/failure.hpp"
#include "runtime/session/internals.hpp"
#include "tools/io/model_inputs.hpp"

namespace samebit {

Session session_for(const Graph& graph, const SessionOptions& options) {
  return unwrap(Session::create(Internals::make_model(graph), options));
}

std::vector<Tensor> run_graph(const Graph& graph, const std::vector<Tensor>& inputs,
                              const SessionOptions& options) {
  return copies_of(unwrap(session_for(graph, options).run(views_of(inputs))));
}

const char* name_of(Exactness exactness) {
  constexpr const char* kNames[] = {"exact", "flushes-subnormals", "inexact", "unusable"};
  return kNames[static_cast<int>(exactness)];
}

std::string describe_place(const Session& session) {
  const SessionOptions options = session.options();
  if (options.device == "cpu")
    return text(name_of(options.isa), " with ", count_of(options.threads, "thread"));
  return text(options.device, " (", session.device().name, ")",
              options.numerics == Numerics::kRelaxed ? " with relaxed numerics" : "");
}

}  // namespace samebit
