#include "converter/options/model_names.hpp"

#include <optional>

#include "converter/options/plan.hpp"
#include "runtime/base/failure.hpp"
#include "runtime/base/near_name.hpp"

namespace samebit {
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

}  // namespace

std::string escape_pattern(const std::string& name) {
  std::string pattern = name.starts_with("op:") || name.starts_with("tensor:") ? "\\" : "";
  for (const char c : name) {
    if (c == '*' || c == '?' || c == '\\') pattern += '\\';
    pattern += c;
  }
  return pattern;
}

ModelNames::ModelNames(const onnx::Graph& source, const Graph& graph) {
  // A computed tensor stands for its writer; an input or a weight for its readers.
  std::vector<std::vector<size_t>> layers_of(graph.values.size());
  std::vector<bool> computed(graph.values.size());
  for (size_t index = 0; index < graph.layers.size(); ++index) {
    const Layer& layer = graph.layers[index];
    nodes_[layer.origins.front().node].push_back(index);
    types_[layer.origins.front().type].push_back(index);
    for (const ValueId id : layer.reads()) {
      if (!computed[id]) layers_of[id].push_back(index);
    }
    for (const ValueId id : layer.outputs) {
      computed[id] = true;
      layers_of[id].assign(1, index);
    }
  }
  for (size_t id = 0; id < graph.values.size(); ++id) {
    if (!graph.values[id].name.empty()) tensors_[graph.values[id].name] = layers_of[id];
  }
  for (const GraphOutput& output : graph.outputs) tensors_[output.name] = layers_of[output.value];
  add_folded_names(source);
}

/// Adds the nodes that made no layer, the weights that were folded into others, and second names of tensors_.
void ModelNames::add_folded_names(const onnx::Graph& source) {
  Names weights;
  for (const onnx::NamedTensor& weight : source.initializers) weights[weight.name];
  for (const onnx::Node& node : source.nodes) {
    types_[node.type];
    const std::vector<size_t>& own = nodes_[node.label()];
    for (const std::string& input : node.inputs) {
      const auto weight = weights.find(input);
      if (weight != weights.end()) weight->second.insert(weight->second.end(), own.begin(), own.end());
    }
    const auto renamed =
        node.type == "Identity" && !node.inputs.empty() ? tensors_.find(node.inputs[0]) : tensors_.end();
    for (const std::string& output : node.outputs) {
      if (!output.empty()) tensors_.try_emplace(output, renamed == tensors_.end() ? own : renamed->second);
    }
    if (const onnx::Attribute* body = node.attribute("body"); body && body->graph)
      add_folded_names(*body->graph);
  }
  tensors_.merge(weights);
}

std::set<size_t> ModelNames::find(const std::string& pattern, const char* rule) const {
  const size_t colon =
      pattern.starts_with("op:") || pattern.starts_with("tensor:") ? pattern.find(':') + 1 : 0;
  const std::string glob = pattern.substr(colon);
  const std::vector<const Names*> places =
      colon == 0 ? std::vector{&nodes_, &tensors_} : std::vector{pattern[0] == 'o' ? &types_ : &tensors_};
  // A tuned plan has a rule for each node, so none may take a look at every name.
  const std::string start = glob.substr(0, glob.find_first_of("*?\\"));
  bool exists = false;
  for (const Names* names : places) {
    std::set<size_t> found;
    for (auto entry = names->lower_bound(start); entry != names->end() && entry->first.starts_with(start);
         ++entry) {
      if (!matches(glob, entry->first)) continue;
      exists = true;
      found.insert(entry->second.begin(), entry->second.end());
    }
    if (!found.empty()) return found;
  }
  if (exists) return {};

  std::vector<std::string> candidates;
  for (const Names* names : places) {
    for (const auto& [name, layers] : *names) candidates.push_back(pattern.substr(0, colon) + name);
  }
  std::string plain = pattern;
  std::erase(plain, '*');
  const std::string near = colon == 0 && types_.contains(pattern)
                               ? text("; for the operator, write \"op:", pattern, "\"")
                               : did_you_mean(plain, candidates);
  fail(ErrorCode::kInvalidArgument, rule, " \"", pattern, "\" matches no ",
       colon == 0          ? "node or tensor"
       : pattern[0] == 'o' ? "operator"
                           : "tensor",
       " of the model", near.empty() ? "; `samebit inspect` lists the names" : near);
}

}  // namespace samebit
