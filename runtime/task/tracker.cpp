#include "runtime/task/tracker.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "runtime/vision/checks.hpp"

namespace samebit::tasks {
namespace {

/// Between an instance and the place where a track is expected.
constexpr float kLeastOverlap = 0.2F;
/// How long somebody may be hidden, and keep their identity.
constexpr double kPatienceSeconds = 1;
/// The One Euro filter's usual cutoff for its estimate of the speed, in hertz. A track's velocity has twice
/// that.
constexpr double kSpeedCutoff = 1;
/// Each instance is paired with its few likeliest tracks, which bounds the memory.
constexpr size_t kPairsEach = 4;

/// The share of the way to a new value that a low-pass filter goes.
double gain_of(double cutoff, double elapsed) {
  const double turns = 2 * std::numbers::pi * cutoff * elapsed;
  return turns / (turns + 1);
}

}  // namespace

Tracker::Tracker(const PredictorOptions& options, size_t keypoints)
    : smooths_(options.smooth),
      min_cutoff_(options.min_cutoff),
      beta_(options.beta),
      coordinates_(4 + 2 * keypoints),
      tracks_(size_t{2} * options.max_instances) {
  frames::expect(min_cutoff_ > 0 && beta_ >= 0 && std::isfinite(min_cutoff_ + beta_),
                 "smoothing needs a cutoff above 0, and a beta that is not negative");
  if (smooths_) smoothed_.take<Smoothed>(static_cast<int64_t>(tracks_.size() * coordinates_));
  pairs_.reserve(kPairsEach * options.max_instances);
}

void Tracker::reset() { std::ranges::fill(tracks_, Track()); }

void Tracker::update(InstanceList& found, double seconds) {
  for (Track& track : tracks_) {
    track.is_matched = false;
    if (seconds - track.seen > kPatienceSeconds) track.id = 0;
  }
  const std::span<Instance> instances = found.all();
  pairs_.clear();
  for (int32_t i = 0; i < std::ssize(instances); ++i) {
    const size_t first = pairs_.size();
    for (int32_t t = 0; t < std::ssize(tracks_); ++t) {
      const Track& track = tracks_[t];
      if (track.id == 0 || track.class_id != instances[i].class_id) continue;
      const auto elapsed = static_cast<float>(seconds - track.seen);
      const float dx = track.velocity.x * elapsed, dy = track.velocity.y * elapsed;
      const Box expected{track.box.x0 + dx, track.box.y0 + dy, track.box.x1 + dx, track.box.y1 + dy};
      const Pair pair{overlap_of(expected, instances[i].box), i, t};
      if (!(pair.overlap >= kLeastOverlap)) continue;
      if (pairs_.size() - first < kPairsEach) {
        pairs_.push_back(pair);
      } else if (Pair& worst =
                     *std::ranges::min_element(std::span(pairs_).subspan(first), {}, &Pair::overlap);
                 pair.overlap > worst.overlap) {
        worst = pair;
      }
    }
  }
  // The pair that overlaps most is matched first.
  for (auto best = pairs_.begin();
       (best = std::ranges::max_element(pairs_, {}, &Pair::overlap)) != pairs_.end();) {
    const Pair pair = *best;
    follow(pair.track, found, instances[pair.instance], seconds);
    std::erase_if(pairs_, [&](const Pair& other) {
      return other.instance == pair.instance || other.track == pair.track;
    });
  }
  for (Instance& instance : instances) {
    if (instance.id != 0) continue;
    // A free place, or else that of the track which has been hidden for longest.
    const auto place = std::ranges::min_element(tracks_, {}, [](const Track& track) {
      return std::tuple(track.is_matched, track.id != 0, track.seen);
    });
    *place = {};
    follow(place - tracks_.begin(), found, instance, seconds);
  }
}

void Tracker::follow(size_t place, InstanceList& found, Instance& instance, double seconds) {
  Track& track = tracks_[place];
  Box& box = instance.box;
  const double elapsed = track.id == 0 ? 0 : seconds - track.seen;
  if (track.id == 0) {
    track.id = last_id_ = last_id_ % INT32_MAX + 1;
  } else {
    const auto follow_axis = [&](float& velocity, float twice_moved) {
      velocity += narrowed(gain_of(2 * kSpeedCutoff, elapsed) * (twice_moved / 2 / elapsed - velocity));
    };
    follow_axis(track.velocity.x, box.x0 + box.x1 - (track.box.x0 + track.box.x1));
    follow_axis(track.velocity.y, box.y0 + box.y1 - (track.box.y0 + track.box.y1));
  }
  track = {track.id, instance.class_id, box, track.velocity, seconds, true};
  instance.id = track.id;
  if (!smooths_) return;

  const double size = std::max({box.x1 - box.x0, box.y1 - box.y0, 1.0F});
  Smoothed* state = smoothed_.take<Smoothed>(0) + place * coordinates_;
  for (float* side : {&box.x0, &box.y0, &box.x1, &box.y1}) smooth(*state++, *side, elapsed, size);
  for (Keypoint& point : found.keypoints_of(instance)) {
    smooth(*state++, point.x, elapsed, size);
    smooth(*state++, point.y, elapsed, size);
  }
}

void Tracker::smooth(Smoothed& state, float& value, double elapsed, double size) const {
  if (elapsed == 0 || !std::isfinite(value - state.value + state.speed)) {
    state = {value, 0};
    return;
  }
  const double change = double{value} - state.value;
  state.speed += narrowed(gain_of(kSpeedCutoff, elapsed) * (change / elapsed - state.speed));
  const double cutoff = min_cutoff_ + beta_ * std::abs(state.speed) / size;
  value = state.value = narrowed(state.value + gain_of(cutoff, elapsed) * change);
}

}  // namespace samebit::tasks
