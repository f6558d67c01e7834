#include "tools/tune/chart.hpp"

#include <algorithm>
#include <cmath>

#include "tools/judge/measures.hpp"
#include "tools/text/table.hpp"

namespace samebit::tuning {
namespace {

constexpr int kChartRows = 10, kChartColumns = 60;

/// Shares a range of numbers out over some cells.
struct ChartAxis {
  double lowest = INFINITY, highest = -INFINITY;

  void cover(double x) {
    lowest = std::min(lowest, x);
    highest = std::max(highest, x);
  }
  long cell_of(double x, int cells) const {
    return highest > lowest ? std::lround((x - lowest) / (highest - lowest) * (cells - 1)) : 0;
  }
};

double log_error(const TriedPlan& plan) { return std::log10(std::clamp(plan.error, 1e-5, 10.0)); }

std::string as_percent(double share) { return format_fixed(100 * share, 0) + "%"; }

}  // namespace

std::string chart_of(std::span<const TriedPlan> plans) {
  ChartAxis time, error;
  for (const TriedPlan& plan : plans) {
    time.cover(plan.time);
    error.cover(log_error(plan));
  }
  std::vector<std::string> cells(kChartRows, std::string(kChartColumns, ' '));
  for (const TriedPlan& plan : plans) {
    const char mark = &plan == &plans.back() ? '@' : plan.is_within_budget ? 'o' : 'x';
    cells[error.cell_of(log_error(plan), kChartRows)][time.cell_of(plan.time, kChartColumns)] = mark;
  }
  std::vector<Row> rows;
  for (int row = kChartRows - 1; row >= 0; --row) {
    const double level = error.lowest + (error.highest - error.lowest) * row / (kChartRows - 1);
    rows.push_back({row % 3 == 0 ? validation::format_error(std::pow(10, level)) : "", "|" + cells[row]});
  }
  const std::string left = as_percent(time.lowest), right = as_percent(time.highest);
  rows.push_back({"", "+" + std::string(kChartColumns, '-')});
  rows.push_back({"", " " + left + std::string(kChartColumns - left.size() - right.size(), ' ') + right});
  return format_table("><", rows) + "  @ was chosen, o is within the budget, and x is beyond it.\n";
}

}  // namespace samebit::tuning
