#include "tools/validate/reference/onnxruntime.hpp"

#include <filesystem>

#include "runtime/platform/paths.hpp"
#include "runtime/platform/process/environment.hpp"
#include "tools/io/npy.hpp"
#include "tools/io/paths.hpp"
#include "tools/text/json.hpp"

namespace samebit::validation {
namespace {

namespace fs = std::filesystem;

/// Built in, so that the command needs only a Python that has onnxruntime.
constexpr const char* kScript =
#include "embedded/_reference.py.inc"
    ;

void remove_folder(const std::string& path) {
  std::error_code ignored;
  if (!path.empty()) fs::remove_all(to_path(path), ignored);
}

[[noreturn]] void fail_to_store(const std::string& keep_at, const std::string& cause) {
  if (!keep_at.empty())
    fail(ErrorCode::kIo, "--save-reference: ", keep_at, " cannot hold the tensors: ", cause);
  fail(ErrorCode::kIo, "the temporary folder ", temporary_folder(),
       " cannot hold the reference's tensors: ", cause,
       "\nMake room there, or set TMPDIR to another folder.");
}

/// In full, and without a slash at its end.
std::string folder_path(const std::string& path) {
  const std::string full = full_path(path);
  if (full.empty()) fail_to_store(path, "its path cannot be followed");
  return (to_path(full) / fs::path()).parent_path().string();
}

/// Beside its final place, so that it can appear there whole.
std::string make_working_folder(const std::string& keep_at) {
  if (keep_at.empty()) {
    const Result<std::string> folder =
        capture([] { return make_unique_folder(temporary_folder() + "/samebit-"); });
    if (!folder) fail_to_store(keep_at, folder.error().message);
    return *folder;
  }
  std::error_code error;
  const bool is_free =
      !fs::exists(to_path(keep_at), error) || (is_folder(keep_at) && fs::is_empty(to_path(keep_at), error));
  if (!is_free && Provenance::read(keep_at).runtime.empty()) {
    fail(ErrorCode::kInvalidArgument, "--save-reference: ", keep_at,
         " holds something other than a saved reference; name a new or empty folder");
  }
  const std::string parent = to_path(keep_at).parent_path().string();
  make_folder(parent);
  return make_unique_folder(parent + "/.samebit-");
}

}  // namespace

OnnxRuntime::OnnxRuntime(const std::string& onnx_path, const std::string& python, const std::string& keep_at,
                         int threads)
    : onnx_path_(onnx_path),
      keep_at_(keep_at.empty() ? "" : folder_path(keep_at)),
      folder_(make_working_folder(keep_at_)) {
  const std::string program = python.empty() ? from_environment("SAMEBIT_PYTHON", usual_python()) : python;
  try {
    process_ = std::make_unique<ChildProcess>(
        std::vector<std::string>{program, "-c", kScript, onnx_path, folder_, text(threads)});
    name_ = process_->read_line().value_or("");
    if (name_.starts_with("ONNX Runtime")) return;
    fail(ErrorCode::kUnsupported, "validation needs ONNX Runtime, which ", program, " cannot import.\n",
         "Install it with `pip install onnxruntime`, or set SAMEBIT_PYTHON to a Python that has it.\n",
         "Without Python, give --reference DIR, saved by --save-reference DIR on another machine.");
  } catch (...) {
    remove_folder(folder_);
    throw;
  }
}

OnnxRuntime::~OnnxRuntime() {
  process_.reset();
  remove_folder(folder_);
}

Result<ReferenceRun> OnnxRuntime::run(const Request& request) {
  if (keep_at_.empty()) remove_folder(latest_);
  const std::string name = text("test_data_set_", request.run);
  latest_ = text(folder_, "/", name);
  std::vector<std::string> inputs;
  try {
    make_folder(latest_);
    for (size_t i = 0; i < request.inputs.size(); ++i) {
      inputs.push_back(request.inputs[i].name);
      write_npy(text(latest_, "/input_", i, ".npy"), request.tensors[i].view()).commit();
    }
  } catch (const Failure& failure) {
    fail_to_store(keep_at_, failure.what());
  }
  const Json message = Json::object({{"folder", name},
                                     {"inputs", inputs},
                                     {"outputs", request.outputs},
                                     {"others", request.others},
                                     {"with_layers", request.with_layers}});
  // An empty line ends it.
  process_->send(message.dump() + "\n");
  const std::string answer = process_->read_line().value_or("");
  if (answer == "done") return ReferenceRun({latest_}, request.outputs);
  const std::string cause = answer.substr(answer.find(' ') + 1);
  if (answer.starts_with("refused ")) return Error{ErrorCode::kUnsupported, cause};
  if (answer.starts_with("unwritable ")) fail_to_store(keep_at_, cause);
  fail(ErrorCode::kIo, name_, " gave no reference: ", answer.empty() ? "its process ended" : answer);
}

void OnnxRuntime::finish() const { Provenance{name_, digest_of_file(onnx_path_)}.write(folder_); }

std::string OnnxRuntime::place_for(const std::string& path) const {
  const std::string full = full_path(path);
  return full.starts_with(keep_at_ + char{fs::path::preferred_separator})
             ? folder_ + full.substr(keep_at_.size())
             : path;
}

void OnnxRuntime::save() {
  const std::string aside = folder_ + "-old";
  std::error_code error;
  fs::rename(to_path(keep_at_), to_path(aside), error);
  fs::rename(to_path(folder_), to_path(keep_at_), error);
  if (error) {
    std::error_code ignored;
    fs::rename(to_path(aside), to_path(keep_at_), ignored);
    fail(ErrorCode::kIo, keep_at_, " cannot be written: ", error.message());
  }
  remove_folder(aside);
}

}  // namespace samebit::validation
