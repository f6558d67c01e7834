#pragma once

#include <span>
#include <vector>

#include "runtime/cpu/plan.hpp"

namespace samebit::cpu {

/// The bytes per row, if the port's images and rows cut the whole storage into consecutive pieces; else 0.
size_t tiling_row_bytes(const Step& step, const Port& port, const Storage& storage);

/// Works out whether consecutive steps can run band by band, and which rows each must then compute.
///
/// A storage that only the fused loop touches becomes a ring buffer, and a thread that starts in the middle
/// of an image computes its halo anew. Any other storage that the fused loop writes is shared by all threads,
/// so each band must write exactly its own rows of it, and read no others.
class LoopFusion {
 public:
  explicit LoopFusion(const Plan& plan);

  /// Looks at steps [first, last]. Returns false if they cannot be a fused loop.
  bool select(int first, int last);

  std::span<const int> rings() const { return rings_; }
  bool is_ring(int storage) const { return uses_[storage].visit == visit_ && uses_[storage].ring; }
  size_t row_bytes(int storage) const { return uses_[storage].row_bytes; }

  /// Sets the rows that each step needs for one band of the last step's rows, ignoring the image's edges.
  void trace(Range band, std::span<Range> rows);
  /// Whether steps with these rows read, of each shared storage that the fused loop writes, only rows that
  /// they write too. Whole tiles reach past a band that does not end on one.
  bool stays_in_band(std::span<const Range> rows) const;
  /// Works out the rings' heights while each step goes from row `begin` to row `end`.
  void measure_rings(std::span<const Range> progress);
  int64_t ring_rows(int storage) const { return std::max<int64_t>(uses_[storage].needed.size(), 0); }

 private:
  struct Use {
    int first_step = -1, last_step = -1;  ///< In the whole plan.
    int visit = 0;                        ///< The rest holds only if this is `visit_`.
    size_t row_bytes = 0;                 ///< 0 unless all ports so far cut it into the same rows.
    bool ring = false;
    bool is_read = false;
    bool in_band = true;  ///< Whether later steps read only the band's own rows.
    int ports = 0;
    Range needed;
  };

  void forget_needs();
  void add_reads(const Step& step, Range rows);
  Use& touch(const Step& step, int port, size_t row_bytes);

  const Plan& plan_;
  std::vector<Use> uses_;
  std::vector<std::vector<size_t>> row_bytes_;  ///< [step][port]
  std::vector<int> rings_;
  std::vector<int> touched_;
  int first_ = 0, last_ = 0, visit_ = 0;
};

}  // namespace samebit::cpu
