#include "converter/precision/rules.hpp"

#include <algorithm>
#include <optional>
#include <set>

#include "runtime/graph/failure.hpp"
#include "runtime/graph/near_name.hpp"

namespace samebit {

std::string escape_pattern(const std::string& name) {
  std::string pattern = name.starts_with("op:") || name.starts_with("tensor:") ? "\\" : "";
  for (const char c : name) {
    if (c == '*' || c == '?' || c == '\\') pattern += '\\';
    pattern += c;
  }
  return pattern;
}

namespace precision {
namespace {

/// Not fnmatch: brackets are common in names, and its results depend on the locale.
bool matches(std::string_view pattern, std::string_view name) {
  size_t p = 0;
  size_t n = 0;
  std::optional<std::pair<size_t, size_t>> star;  // Where to resume, with the last `*` one character longer.
  while (n < name.size()) {
    const bool escaped = p + 1 < pattern.size() && pattern[p] == '\\';
    if (p < pattern.size() && pattern[p] == '*') {
      star = {++p, n};
    } else if (p < pattern.size() && (pattern[p] == '?' || pattern[p + escaped] == name[n])) {
      p += 1 + escaped;
      ++n;
    } else if (star) {
      p = star->first;
      n = ++star->second;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', p) == pattern.npos;
}

/// The layers that each name stands for; none, for a part of the model that conversion has done away with.
using Names = std::map<std::string, std::vector<size_t>>;

struct ModelNames {
  Names nodes, types, tensors;

  ModelNames(const onnx::Graph& source, const Graph& graph) {
    // A computed tensor stands for its writer; an input or a weight for its readers.
    std::vector<std::vector<size_t>> layers_of(graph.values.size());
    std::vector<bool> computed(graph.values.size());
    for (size_t index = 0; index < graph.layers.size(); ++index) {
      const Layer& layer = graph.layers[index];
      nodes[layer.origins.front().node].push_back(index);
      types[layer.origins.front().type].push_back(index);
      for (const ValueId id : layer.reads()) {
        if (!computed[id]) layers_of[id].push_back(index);
      }
      for (const ValueId id : layer.outputs) {
        computed[id] = true;
        layers_of[id] = {index};
      }
    }
    for (size_t id = 0; id < graph.values.size(); ++id) {
      if (!graph.values[id].name.empty()) tensors[graph.values[id].name] = layers_of[id];
    }
    for (const GraphOutput& output : graph.outputs) tensors[output.name] = layers_of[output.value];
    add_folded_names(source);
  }

  /// Adds the nodes that made no layer, the weights that were folded into others, and second names of
  /// tensors.
  void add_folded_names(const onnx::Graph& source) {
    Names weights;
    for (const onnx::NamedTensor& weight : source.initializers) weights[weight.name];
    for (const onnx::Node& node : source.nodes) {
      types[node.type];
      const std::vector<size_t>& own = nodes[node.label()];
      for (const std::string& input : node.inputs) {
        const auto weight = weights.find(input);
        if (weight != weights.end()) weight->second.insert(weight->second.end(), own.begin(), own.end());
      }
      const auto renamed =
          node.type == "Identity" && !node.inputs.empty() ? tensors.find(node.inputs[0]) : tensors.end();
      for (const std::string& output : node.outputs) {
        if (!output.empty()) tensors.try_emplace(output, renamed == tensors.end() ? own : renamed->second);
      }
    }
    tensors.merge(weights);
  }

  std::set<size_t> find(const std::string& pattern) const {
    const size_t colon =
        pattern.starts_with("op:") || pattern.starts_with("tensor:") ? pattern.find(':') + 1 : 0;
    const std::string glob = pattern.substr(colon);
    const std::vector<const Names*> places =
        colon == 0 ? std::vector{&nodes, &tensors} : std::vector{pattern[0] == 'o' ? &types : &tensors};
    std::vector<std::string> candidates;
    bool exists = false;
    for (const Names* names : places) {
      std::set<size_t> found;
      for (const auto& [name, layers] : *names) {
        candidates.push_back(pattern.substr(0, colon) + name);
        if (!matches(glob, name)) continue;
        exists = true;
        found.insert(layers.begin(), layers.end());
      }
      if (!found.empty()) return found;
    }
    if (exists) return {};
    std::string plain = pattern;
    std::erase(plain, '*');
    const std::string near = colon == 0 && types.contains(pattern)
                                 ? text("; for the operator, write \"op:", pattern, "\"")
                                 : did_you_mean(plain, candidates);
    fail(ErrorCode::kInvalidArgument, "the precision rule \"", pattern, "\" matches no ",
         colon == 0          ? "node or tensor"
         : pattern[0] == 'o' ? "operator"
                             : "tensor",
         " of the model", near.empty() ? "; `samebit inspect` lists the names" : near);
  }
};

}  // namespace

NodePrecisions::NodePrecisions(const PrecisionPlan& plan, const onnx::Graph& source, const Graph& imported,
                               std::span<const Role> roles, std::vector<std::string>& warnings) {
  const auto assign = [&](size_t index, Precision precision) {
    const Origin& origin = imported.layers[index].origins.front();
    if (roles[index] != Role::kFixed) by_name_and_type_[{origin.node, origin.type}] = precision;
  };
  for (size_t index = 0; index < roles.size(); ++index) assign(index, plan.fallback);

  const ModelNames names(source, imported);
  for (const PrecisionRule& rule : plan.rules) {
    const std::set<size_t> layers = names.find(rule.pattern);
    for (const size_t index : layers) assign(index, rule.precision);
    const auto has = [&](Role role) {
      return std::any_of(layers.begin(), layers.end(), [&](size_t index) { return roles[index] == role; });
    };
    if (has(Role::kData) || (rule.precision == Precision::kFp32 && !layers.empty())) continue;
    warnings.push_back(text("the precision rule \"", rule.pattern, "\" has no effect: what it matches ",
                            has(Role::kCoordinates) ? "computes coordinates or indices, which stay fp32"
                                                    : "computes no float32 data during a run"));
  }
  for (size_t index = 0; index < roles.size(); ++index) {
    if (roles[index] == Role::kCoordinates) assign(index, Precision::kFp32);
  }
}

Precision NodePrecisions::of(const Layer& layer) const {
  std::optional<Precision> widest;
  for (const Origin& origin : layer.origins) {
    const auto found = by_name_and_type_.find({origin.node, origin.type});
    if (found != by_name_and_type_.end()) widest = std::min(widest.value_or(found->second), found->second);
  }
  return widest.value_or(Precision::kFp32);
}

}  // namespace precision
}  // namespace samebit
