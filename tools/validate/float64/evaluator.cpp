#include "tools/validate/float64/evaluator.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "runtime/base/limits.hpp"
#include "tools/validate/float64/operators.hpp"

namespace samebit::float64 {
namespace {

/// Floats this few may be extents, whose rounding decides a shape. So they are rounded as the model says.
constexpr int64_t kMostExtents = 8;

std::string full_type(const onnx::Node& node) {
  return node.domain.empty() ? node.type : text(node.domain, ".", node.type);
}

double peak_of(const Array& array) {
  double peak = 0;
  if (!is_float(array.type)) return peak;
  for (const Number& x : array.numbers)
    peak = std::isfinite(x.value) ? std::max(peak, std::abs(x.value)) : peak;
  return peak;
}

bool is_integer_in_doubt(const Call& call, const Array& result) {
  const bool is_whole = is_integer(result.type) || call.is("Floor") || call.is("Ceil") || call.is("Round");
  return is_whole &&
         std::any_of(result.numbers.begin(), result.numbers.end(), [](Number x) { return x.slack > 0; });
}

/// Holds a result to what its type can hold.
void fit_to_type(Array& array, const Rounding& rounding) {
  if (!is_float(array.type)) {
    // The specification does not say that an overflow wraps, but its reference implementation does it.
    const auto [low, high] = bounds_of(array.type);
    for (Number& x : array.numbers) {
      if (rounding.is_lenient && (x.value < low || x.value > high)) x.slack = kInfinity;
    }
    array = wrapped(std::move(array));
    return;
  }
  const bool is_half = array.type == DataType::kFloat16;
  const double limit = is_half ? 65520 : array.type == DataType::kFloat32 ? 0x1.ffffffp127 : kInfinity;
  const bool rounds = array.type == DataType::kFloat32 && array.count() <= kMostExtents;
  for (Number& x : array.numbers) {
    if (is_half) x = Rounding::half_storage().round(x);
    if (std::abs(x.value) >= limit) x.value *= kInfinity;
    if (rounds) x.value = static_cast<float>(x.value);
    if (std::isnan(x.slack)) x.slack = kInfinity;
  }
}

/// The tensors that a node reads: its inputs, and then what its subgraphs take from around them.
std::vector<std::string> reads_of(const onnx::Node& node) {
  std::vector<std::string> reads = node.inputs;
  for (const onnx::Attribute& attribute : node.attributes) {
    if (!attribute.graph) continue;
    std::unordered_set<std::string> own;
    for (const onnx::ValueInfo& input : attribute.graph->inputs) own.insert(input.name);
    for (const onnx::NamedTensor& tensor : attribute.graph->initializers) own.insert(tensor.name);
    for (const onnx::Node& inner : attribute.graph->nodes)
      own.insert(inner.outputs.begin(), inner.outputs.end());
    const auto read = [&](const std::string& name) {
      if (!name.empty() && own.insert(name).second) reads.push_back(name);
    };
    for (const onnx::Node& inner : attribute.graph->nodes) {
      for (const std::string& name : reads_of(inner)) read(name);
    }
    for (const onnx::ValueInfo& output : attribute.graph->outputs) read(output.name);
  }
  return reads;
}

int64_t opset_in(const onnx::Opsets& opsets, int64_t otherwise) {
  const auto found = opsets.find("");
  return found == opsets.end() ? otherwise : found->second;
}

/// What the main graph, a branch or the body of a function gets from outside.
struct Scope {
  int64_t opset = 0;
  std::unordered_map<std::string, const Array*> inputs;  ///< Null where a function's input is left out.
  std::vector<onnx::Attribute> arguments;  ///< A call's attributes, then the function's defaults.
  int depth = 0;

  /// The node with the caller's values in the attributes that refer to them.
  onnx::Node with_arguments(onnx::Node node) const {
    for (onnx::Attribute& attribute : node.attributes) {
      if (attribute.reference.empty()) continue;
      const auto is_meant = [&](const onnx::Attribute& each) { return each.name == attribute.reference; };
      const auto argument = std::find_if(arguments.begin(), arguments.end(), is_meant);
      if (argument != arguments.end()) attribute.name = std::exchange(attribute, *argument).name;
    }
    std::erase_if(node.attributes, [](const onnx::Attribute& each) { return !each.reference.empty(); });
    return node;
  }
};

}  // namespace

class Evaluator::Walk {
 public:
  /// Notes its peak and its near-ties in `whole`, which the walks of branches and functions share.
  Walk(Evaluator& evaluator, const Given& given, const Rounding& rounding, Scope scope, Evaluation& whole)
      : evaluator_(evaluator), given_(given), rounding_(rounding), scope_(std::move(scope)), whole_(whole) {}

  Arrays run(const std::vector<std::string>& wanted, std::vector<const onnx::Node*>& order) {
    require_within(Limit::kNesting, scope_.depth, "functions, branches and loops are nested ", scope_.depth,
                   " deep");
    plan(wanted, order);
    for (const onnx::Node* node : order) {
      try {
        run(*node);
      } catch (const Failure& failure) {
        if (failure.error().code == ErrorCode::kIo) throw;
        fail(ErrorCode::kUnsupported, node->type, " \"", node->label(), "\": ", failure.what());
      } catch (const std::logic_error&) {
        fail(ErrorCode::kUnsupported, node->type, " \"", node->label(),
             "\": its inputs do not fit each other");
      }
    }
    Arrays results;
    for (const std::string& name : wanted) {
      const Array* found = find(name);
      if (found == nullptr) {
        results.emplace_back();
      } else if (--readers_[name] == 0 && arrays_.contains(name)) {
        results.push_back(std::move(arrays_[name]));
      } else {
        results.push_back(*found);
      }
    }
    return results;
  }

 private:
  /// A node that needs only a shape need not wait for the numbers.
  bool takes_known_shape(const onnx::Node& node) const {
    return node.type == "Shape" && node.inputs.size() == 1 && shapes_.contains(node.inputs[0]);
  }

  void plan(const std::vector<std::string>& wanted, std::vector<const onnx::Node*>& order) {
    std::unordered_set<const onnx::Node*> entered;
    struct Visit {
      const onnx::Node* node;
      std::vector<std::string> reads;
      size_t next = 0;
    };
    std::vector<Visit> path;
    const auto need = [&](const std::string& name) {
      if (name.empty() || readers_[name]++ > 0) return;
      if (Tensor tensor = given_(name)) {
        sources_[name] = std::move(tensor);
      } else if (const auto found = evaluator_.initializers_.find(name);
                 found != evaluator_.initializers_.end()) {
        sources_[name] = found->second;
      } else if (const onnx::Node* node = evaluator_.producer(name); node && entered.insert(node).second) {
        if (node->type == "Shape" && !node->inputs.empty()) {
          const auto known = evaluator_.shapes_.find(node->inputs[0]);
          if (known != evaluator_.shapes_.end()) shapes_.insert(*known);
        }
        path.push_back({node, takes_known_shape(*node) ? std::vector<std::string>() : reads_of(*node)});
      }
    };
    for (const std::string& name : wanted) {
      for (need(name); !path.empty();) {
        Visit& visit = path.back();
        if (visit.next < visit.reads.size()) {
          need(std::string(visit.reads[visit.next++]));
        } else {
          order.push_back(visit.node);
          path.pop_back();
        }
      }
    }
  }

  void narrow(Array& array) const {
    const bool is_half = array.type == DataType::kFloat16;
    if (!is_float(array.type) || (!rounding_.narrows && !is_half)) return;
    for (Number& x : array.numbers) x = Rounding::half_storage().round(x);
  }

  /// Null for an input or an output that is left out.
  const Array* find(const std::string& name) {
    if (name.empty()) return nullptr;
    if (const auto found = arrays_.find(name); found != arrays_.end()) return &found->second;
    const auto source = sources_.find(name);
    if (source == sources_.end() && scope_.inputs.contains(name)) return scope_.inputs.at(name);
    require(source != sources_.end() && source->second, "the tensor \"", name, "\" is not covered");
    evaluator_.shapes_[name] = source->second.shape;
    Array& loaded = arrays_[name] = Array(source->second);
    if (evaluator_.halves_.contains(name)) loaded.type = DataType::kFloat16;
    narrow(loaded);
    if (rounding_.narrows && !evaluator_.initializers_.contains(name))
      whole_.peak = std::max(whole_.peak, peak_of(loaded));
    return &loaded;
  }

  Arrays run_inner(Evaluator inner, Scope scope, const std::vector<std::string>& wanted) {
    const Given nothing = [](const std::string&) { return Tensor(); };
    std::vector<const onnx::Node*> order;
    scope.depth = scope_.depth + 1;
    return Walk(inner, nothing, rounding_, std::move(scope), whole_).run(wanted, order);
  }

  Arrays run_subgraph(const Call& call, const char* attribute, const std::vector<const Array*>& inputs = {}) {
    const onnx::Attribute* found = call.node.attribute(attribute);
    require(found != nullptr && found->graph, attribute, " is missing");
    const onnx::Graph& graph = *found->graph;
    Scope scope{scope_.opset, {}, scope_.arguments};
    for (const std::string& name : reads_of(call.node)) scope.inputs[name] = find(name);
    for (size_t i = 0; i < inputs.size(); ++i) scope.inputs[graph.inputs.at(i).name] = inputs[i];
    std::vector<std::string> wanted;
    for (const onnx::ValueInfo& output : graph.outputs) wanted.push_back(output.name);
    return run_inner({evaluator_.model_, graph.nodes, graph.initializers}, std::move(scope), wanted);
  }

  /// A number that decides which nodes run.
  double decide(const Array& array) {
    whole_.is_open = whole_.is_open || array.numbers.at(0).slack > 0;
    return array.numbers.at(0).value;
  }

  Arrays run_loop(const Call& call) {
    const double most = call.optional(0) ? decide(call[0]) : kInfinity;
    const bool has_condition = call.optional(1) || !call.optional(0);
    // The condition and the carried values, and then what each round gave of the rest.
    Arrays state = only(call.optional(1) ? call[1] : reshaped(Array::list(DataType::kBool, {1}), {}));
    for (size_t i = 2; i < call.inputs.size(); ++i) state.push_back(call[i]);
    Arrays stacks(call.node.outputs.size() + 1 - state.size());
    for (Array& stack : stacks) stack.shape = {0};

    int64_t round = 0;
    for (; static_cast<double>(round) < most && (!has_condition || decide(state[0]) != 0); ++round) {
      ++whole_.loop_rounds;
      require_within(Limit::kLoopRounds, whole_.loop_rounds, "it needs ", whole_.loop_rounds,
                     " rounds or more");
      const Array number = reshaped(Array::list(DataType::kInt64, {static_cast<double>(round)}), {});
      std::vector<const Array*> inputs{&number};
      for (const Array& array : state) inputs.push_back(&array);
      Arrays results = run_subgraph(call, "body", inputs);
      for (size_t i = 0; i < state.size(); ++i) state[i] = std::move(results.at(i));
      for (size_t i = 0; i < stacks.size(); ++i) {
        const Array& item = results.at(state.size() + i);
        stacks[i].type = item.type;
        stacks[i].shape = {round + 1};
        for (const int64_t extent : item.shape) stacks[i].shape.push_back(extent);
        stacks[i].numbers.insert(stacks[i].numbers.end(), item.numbers.begin(), item.numbers.end());
        require(stacks[i].count() == stacks[i].shape.count(), "its rounds give different shapes to stack");
      }
    }
    require(round > 0 || stacks.empty(), "with no rounds, the shape of what it stacks is not defined");
    state.erase(state.begin());
    std::ranges::move(stacks, std::back_inserter(state));
    return state;
  }

  Arrays run_function(const Call& call) {
    const onnx::Node& node = call.node;
    const std::vector<onnx::Function>& functions = evaluator_.model_.functions;
    const auto function = std::find_if(functions.begin(), functions.end(), [&](const onnx::Function& each) {
      return each.name == node.type && each.domain == node.domain && each.overload == node.overload;
    });
    require(function != functions.end(), "there is no evaluator for ", full_type(node));
    Scope scope{opset_in(function->opsets, opset_in(evaluator_.model_.opsets, 0)), {}, node.attributes};
    scope.arguments.insert(scope.arguments.end(), function->defaults.begin(), function->defaults.end());
    for (size_t i = 0; i < function->inputs.size(); ++i) scope.inputs[function->inputs[i]] = call.optional(i);
    std::vector<std::string> wanted;
    for (size_t i = 0; i < node.outputs.size(); ++i)
      wanted.push_back(node.outputs[i].empty() ? "" : function->outputs.at(i));
    return run_inner({evaluator_.model_, function->nodes, {}}, std::move(scope), wanted);
  }

  Arrays run_operator(const Call& call) {
    if (full_type(call.node) == "If")
      return run_subgraph(call, decide(call[0]) != 0 ? "then_branch" : "else_branch");
    if (full_type(call.node) == "Loop") return run_loop(call);
    const auto found = all_operators().find(full_type(call.node));
    if (found == all_operators().end()) return run_function(call);
    Arrays results = found->second(call);
    for (Array& result : results) {
      whole_.is_open = whole_.is_open || result.is_open;
      if (call.inputs.empty()) {
        narrow(result);
      } else {
        whole_.peak = std::max(whole_.peak, peak_of(result));
        fit_to_type(result, rounding_);
        whole_.has_integer_in_doubt = whole_.has_integer_in_doubt || is_integer_in_doubt(call, result);
      }
    }
    return results;
  }

  void run(const onnx::Node& listed) {
    const onnx::Node node = scope_.with_arguments(listed);
    Call call{node, scope_.opset, {}, rounding_, whole_.peak};
    Array hollow;
    if (takes_known_shape(node)) hollow.shape = shapes_.at(node.inputs[0]);
    for (const std::string& name : node.inputs)
      call.inputs.push_back(takes_known_shape(node) ? &hollow : find(name));
    Arrays results = run_operator(call);
    for (const std::string& name : reads_of(listed)) {
      if (!name.empty() && !takes_known_shape(node) && --readers_[name] == 0) arrays_.erase(name);
    }
    for (size_t i = 0; i < std::min(results.size(), node.outputs.size()); ++i) {
      const std::string& name = node.outputs[i];
      evaluator_.shapes_[name] = results[i].shape;
      if (results[i].type == DataType::kFloat16) evaluator_.halves_.insert(name);
      if (!sources_.contains(name)) arrays_[name] = std::move(results[i]);
    }
  }

  Evaluator& evaluator_;
  const Given& given_;
  Rounding rounding_;
  Scope scope_;
  Evaluation& whole_;
  std::unordered_map<std::string, int> readers_;
  std::unordered_map<std::string, Tensor> sources_;
  std::unordered_map<std::string, Shape> shapes_;  ///< Those that were known when the walk was planned.
  std::unordered_map<std::string, Array> arrays_;
};

Evaluator::Evaluator(const onnx::Model& model)
    : Evaluator(model, model.graph.nodes, model.graph.initializers) {}

Evaluator::Evaluator(const onnx::Model& model, std::span<const onnx::Node> nodes,
                     std::span<const onnx::NamedTensor> initializers)
    : model_(model) {
  for (const onnx::Node& node : nodes) {
    for (const std::string& name : node.outputs) producers_[name] = &node;
  }
  producers_.erase("");
  for (const onnx::NamedTensor& tensor : initializers) initializers_[tensor.name] = tensor.value;
}

Evaluation Evaluator::evaluate(const std::vector<std::string>& wanted, const Given& given,
                               const Rounding& rounding) {
  Evaluation result;
  try {
    result.arrays =
        Walk(*this, given, rounding, {opset_in(model_.opsets, 0)}, result).run(wanted, result.nodes);
  } catch (const Failure& failure) {
    if (failure.error().code == ErrorCode::kIo) throw;
    result.obstacle = failure.what();
  }
  return result;
}

const onnx::Node* Evaluator::producer(const std::string& name) const {
  const auto found = producers_.find(name);
  return found == producers_.end() ? nullptr : found->second;
}

}  // namespace samebit::float64
