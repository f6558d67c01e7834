#include "tools/validate/float64/evaluator.hpp"

#include <algorithm>
#include <stdexcept>
#include <unordered_set>

#include "tools/validate/float64/operators.hpp"

namespace samebit::float64 {
namespace {

/// Floats this few may be extents, whose rounding decides a shape. So they are rounded as the model says.
constexpr int64_t kMostExtents = 8;

const Operators& operators() {
  static const Operators table = [] {
    Operators all;
    for (const auto add :
         {add_indexing, add_moves, add_pointwise, add_products, add_reductions, add_sampling}) {
      add(all);
    }
    return all;
  }();
  return table;
}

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

/// Holds a result to what its type can hold.
void fit_to_type(Array& array) {
  if (!is_float(array.type)) {
    const double levels = std::ldexp(1, static_cast<int>(8 * size_of(array.type)));
    const double low = array.type >= DataType::kUint8 ? 0 : -levels / 2;
    // Overflow is not specified, and a double does not hold every large integer.
    for (Number& x : array.numbers) {
      if (!(x.value >= std::max(low, -0x1p53) && x.value < std::min(low + levels, 0x1p53)))
        x.slack = kInfinity;
    }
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

}  // namespace

class Evaluator::Walk {
 public:
  Walk(Evaluator& evaluator, const Given& given, const Rounding& rounding)
      : evaluator_(evaluator), given_(given), rounding_(rounding) {}

  void run(const std::vector<std::string>& wanted, Evaluation& result) {
    plan(wanted, result.nodes);
    for (const onnx::Node* node : result.nodes) {
      if (!operators().contains(full_type(*node)))
        fail(ErrorCode::kUnsupported, "no evaluator for ", full_type(*node));
    }
    for (const onnx::Node* node : result.nodes) {
      try {
        run(*node);
      } catch (const Failure& failure) {
        fail(ErrorCode::kUnsupported, node->type, " \"", node->label(), "\": ", failure.what());
      } catch (const std::logic_error&) {
        fail(ErrorCode::kUnsupported, node->type, " \"", node->label(),
             "\": its inputs do not fit each other");
      }
    }
    for (const std::string& name : wanted) {
      array(name);
      result.arrays.push_back(--readers_[name] == 0 ? std::move(arrays_[name]) : Array(arrays_[name]));
    }
    result.peak = peak_;
  }

 private:
  /// A node that needs only a shape need not wait for the numbers.
  bool takes_known_shape(const onnx::Node& node) const {
    return node.type == "Shape" && node.inputs.size() == 1 && shapes_.contains(node.inputs[0]);
  }

  void plan(const std::vector<std::string>& wanted, std::vector<const onnx::Node*>& order) {
    std::unordered_set<const onnx::Node*> entered;
    std::vector<std::pair<const onnx::Node*, size_t>> path;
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
        path.emplace_back(node, 0);
      }
    };
    for (const std::string& name : wanted) {
      for (need(name); !path.empty();) {
        const onnx::Node* node = path.back().first;
        const size_t next = path.back().second++;
        if (next < node->inputs.size() && !takes_known_shape(*node)) {
          need(node->inputs[next]);
        } else {
          order.push_back(node);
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

  const Array& array(const std::string& name) {
    if (const auto found = arrays_.find(name); found != arrays_.end()) return found->second;
    const auto source = sources_.find(name);
    require(source != sources_.end() && source->second, "the tensor \"", name, "\" is not covered");
    evaluator_.shapes_[name] = source->second.shape;
    Array& loaded = arrays_[name] = Array(source->second);
    narrow(loaded);
    if (rounding_.narrows && !evaluator_.initializers_.contains(name))
      peak_ = std::max(peak_, peak_of(loaded));
    return loaded;
  }

  void run(const onnx::Node& node) {
    const auto opset = evaluator_.model_.opsets.find("");
    Call call{node, opset == evaluator_.model_.opsets.end() ? 0 : opset->second, {}, rounding_};
    Array hollow;
    if (takes_known_shape(node)) hollow.shape = shapes_.at(node.inputs[0]);
    for (const std::string& name : node.inputs) {
      call.inputs.push_back(takes_known_shape(node) ? &hollow : name.empty() ? nullptr : &array(name));
    }
    Arrays results = operators().at(full_type(node))(call);
    for (const std::string& name : node.inputs) {
      if (!name.empty() && !takes_known_shape(node) && --readers_[name] == 0) arrays_.erase(name);
    }
    for (size_t i = 0; i < std::min(results.size(), node.outputs.size()); ++i) {
      const std::string& name = node.outputs[i];
      if (node.inputs.empty()) {
        narrow(results[i]);
      } else {
        peak_ = std::max(peak_, peak_of(results[i]));
        fit_to_type(results[i]);
      }
      evaluator_.shapes_[name] = results[i].shape;
      if (!sources_.contains(name)) arrays_[name] = std::move(results[i]);
    }
  }

  Evaluator& evaluator_;
  const Given& given_;
  Rounding rounding_;
  double peak_ = 0;
  std::unordered_map<std::string, int> readers_;
  std::unordered_map<std::string, Tensor> sources_;
  std::unordered_map<std::string, Shape> shapes_;  ///< Those that were known when the walk was planned.
  std::unordered_map<std::string, Array> arrays_;
};

Evaluator::Evaluator(const onnx::Model& model) : model_(model) {
  for (const onnx::Node& node : model.graph.nodes) {
    for (const std::string& name : node.outputs) producers_[name] = &node;
  }
  producers_.erase("");
  for (const onnx::NamedTensor& tensor : model.graph.initializers) initializers_[tensor.name] = tensor.value;
}

Evaluation Evaluator::evaluate(const std::vector<std::string>& wanted, const Given& given,
                               const Rounding& rounding) {
  Evaluation result;
  try {
    Walk(*this, given, rounding).run(wanted, result);
  } catch (const Failure& failure) {
    if (failure.error().code == ErrorCode::kIo) throw;
    result.arrays.clear();
    result.obstacle = failure.what();
  }
  return result;
}

const onnx::Node* Evaluator::producer(const std::string& name) const {
  const auto found = producers_.find(name);
  return found == producers_.end() ? nullptr : found->second;
}

}  // namespace samebit::float64
