#include "converter/onnx/foreign_file.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "runtime/base/failure.hpp"

namespace samebit {
namespace {

using namespace std::string_view_literals;

/// Every telling mark is near the start, and a model may be gigabytes long.
constexpr size_t kHeadBytes = 4096;

constexpr const char* kPyTorch = "a PyTorch file; export the model with torch.onnx.export";
constexpr const char* kPaddleWeights = "a file of Paddle weights; export the model with paddle2onnx";
constexpr const char* kPaddleModel = "a Paddle model; export it with paddle2onnx";

struct Magic {
  size_t offset;
  std::string_view bytes;
  const char* phrase;
};

constexpr std::array kMagics = {
    Magic{0, "version https://git-lfs", "a Git LFS pointer; fetch the file with `git lfs pull`"},
    Magic{0, "/annex/objects/", "a git-annex pointer; fetch the file with `git annex get`"},
    Magic{4, "TFL3", "a TFLite model; convert it to ONNX with tf2onnx"},
    Magic{4, "ORTM", "a model in ONNX Runtime's own .ort format; use the .onnx file that it came from"},
    Magic{4, "ET1", "an ExecuTorch program; export the model with torch.onnx.export"},
    Magic{0, "\x89HDF\r\n", "an HDF5 file, such as a Keras model; convert it to ONNX with tf2onnx"},
    Magic{0, "GGUF", "a GGUF model; export the original model to ONNX"},
    Magic{0, "7767517", "an ncnn model; use the ONNX file that it came from"},
    Magic{0, "ftrt", "a TensorRT engine; use the ONNX file that it came from"},
    Magic{0, "RKNN", "an RKNN model; use the ONNX file that it came from"},
    Magic{0, "\x93NUMPY", "a NumPy array"},
    Magic{0, "\x89PNG\r\n", "a PNG image"},
    Magic{0, "\xFF\xD8\xFF", "a JPEG image"},
    Magic{0, "GIF8", "a GIF image"},
    Magic{8, "WEBP", "a WebP image"},
    Magic{0, "II*\0"sv, "a TIFF image"},
    Magic{0, "MM\0*"sv, "a TIFF image"},
    Magic{4, "ftyphei", "a HEIC image"},
    Magic{4, "ftypavif", "an AVIF image"},
    Magic{4, "ftyp", "a video"},
    Magic{0, "%PDF-", "a PDF document"},
    Magic{0, "\177ELF", "a program or a shared library"},
    Magic{0, "\x1F\x8B", "a gzip archive; unpack it first"},
    Magic{0, "\3757zXZ", "an xz archive; unpack it first"},
    Magic{0, "7z\xBC\xAF", "a 7z archive; unpack it first"},
    Magic{257, "ustar", "a tar archive; unpack it first"},
};

bool has_at(std::string_view head, size_t offset, std::string_view part) {
  return offset <= head.size() && head.substr(offset).starts_with(part);
}

bool contains(std::string_view head, std::string_view part) { return head.find(part) != head.npos; }

/// The offset of the contents of a length-delimited protobuf field with this tag at `offset`, or npos.
size_t enter_field(std::string_view head, size_t offset, char tag) {
  if (offset >= head.size() || head[offset] != tag) return head.npos;
  while (++offset < head.size()) {
    if (static_cast<uint8_t>(head[offset]) < 0x80) return offset + 1;
  }
  return head.npos;
}

const char* describe_zip(std::string_view head) {
  if (contains(head, ".npy")) return kNpzPhrase;
  if (contains(head, "data.pkl") || contains(head, "/.format_version") || contains(head, "/data/")) {
    return kPyTorch;
  }
  if (contains(head, "keras_version")) return "a Keras model; convert it to ONNX with tf2onnx";
  return "a zip archive; unpack it first";
}

const char* describe_pickle(std::string_view head) {
  if (contains(head, "\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20") || contains(head, "torch")) return kPyTorch;
  if (contains(head, "numpy")) {
    return "a Python pickle of arrays, such as Paddle weights; export the model to ONNX with paddle2onnx";
  }
  return "a Python pickle, such as a PyTorch or Paddle checkpoint; export the model to ONNX";
}

const char* describe_text(std::string_view head) {
  if (head.starts_with("\xEF\xBB\xBF")) head.remove_prefix(3);
  head.remove_prefix(std::min(head.find_first_not_of(" \t\r\n"), head.size()));
  if (head.starts_with('<')) {
    for (const char* mark : {"<html", "<HTML", "<!doctype html", "<!DOCTYPE html", "<!DOCTYPE HTML"}) {
      if (contains(head, mark)) return "an HTML page; download the raw file, not the page that shows it";
    }
    if (contains(head, "<net ")) return "an OpenVINO model; use the ONNX file that it came from";
    return "an XML document, perhaps a server's error message; download the file again";
  }
  if (!head.starts_with('{')) return "a text file";
  return contains(head, "\"base_code\"") ? kPaddleModel : "a JSON document";
}

const char* describe_other(std::string_view head) {
  for (const Magic& magic : kMagics) {
    if (has_at(head, magic.offset, magic.bytes)) return magic.phrase;
  }
  if (head.starts_with("PK\3\4")) return describe_zip(head);
  if (head.size() > 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5) return describe_pickle(head);
  if (has_at(head, 4, "\0\0\0\0{"sv)) {
    return "a safetensors file, which holds weights but no graph; export the model to ONNX";
  }
  if (head.starts_with("BM") && has_at(head, 6, "\0\0\0\0"sv)) return "a BMP image";
  if (head.find_first_not_of('\0') == head.npos) {
    return "a file that begins with nothing but zeros; the download or copy that made it did not finish";
  }
  // A serialised tensor: zero versions and no level of detail, the length of a description, then its type.
  if (head.find_first_not_of('\0') == 16 && has_at(head, 17, "\0\0\0\x08"sv)) return kPaddleWeights;

  // Paddle's program and TensorFlow's graph both begin with a message: block number 0, or a named node.
  const size_t first = enter_field(head, 0, '\x0A');
  if (has_at(head, first, "\x08\0\x10"sv)) return kPaddleModel;
  const bool is_saved_model = head.starts_with("\x08\x01\x12") && contains(head, "dtype");
  if (is_saved_model || (has_at(head, first, "\x0A") && contains(head, "dtype"))) {
    return "a TensorFlow model; convert it to ONNX with tf2onnx";
  }

  const auto is_control = [](unsigned char c) { return c < ' ' && c != '\t' && c != '\n' && c != '\r'; };
  return std::none_of(head.begin(), head.end(), is_control) ? describe_text(head) : nullptr;
}

/// An IR version, then a producer, a domain, a description, the graph or an opset. A TensorProto also begins
/// with field 1, but goes on with another extent or its type.
bool looks_like_onnx(std::string_view head) {
  return head.size() > 3 && head[0] == '\x08' && head[1] >= 1 && head[1] < 64 &&
         contains("\x12\x1A\x22\x28\x32\x3A\x42", head.substr(2, 1));
}

}  // namespace

std::optional<std::string> describe_foreign_file(std::span<const std::byte> bytes) {
  const std::string_view head(reinterpret_cast<const char*>(bytes.data()),
                              std::min(bytes.size(), kHeadBytes));
  if (head.empty()) return "an empty file";
  if (head.starts_with("SBIT")) return text(kSbitPhrase, ", already converted; use `samebit run`");
  if (const char* phrase = describe_other(head)) return phrase;
  if (looks_like_onnx(head)) return text(kOnnxPhrase, "; turn it into a .sbit file with `samebit convert`");
  return std::nullopt;
}

}  // namespace samebit
