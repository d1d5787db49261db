#include "uprobe-count/statistics/estimate.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>

namespace upc::statistics {
namespace {

// At this many, neighbours are joined. More batches are shorter, and so less independent; fewer
// say less about their own variance.
constexpr std::size_t max_batches = 32;
// With fewer, the margin is so wide that it would excuse any change.
constexpr std::size_t min_batches = 5;
constexpr double max_freedom = 1000;

// The chance that |T| < sqrt(freedom) * tan(angle). For whole degrees of freedom the integral is a
// finite series in the angle's cosine.
double student_within(double angle, unsigned freedom) {
    const double cosine = std::cos(angle);
    const bool odd = freedom % 2 == 1;
    double sum = 0;
    double term = odd ? cosine : 1;
    for (unsigned power = odd ? 1 : 0; power + 2 <= freedom; power += 2) {
        sum += term;
        term *= cosine * cosine * (power + 1) / (power + 2);
    }
    sum *= std::sin(angle);
    return odd ? (angle + sum) * 2 / std::numbers::pi : sum;
}

}  // namespace

Estimate mean_of(std::span<const double> samples) {
    const auto count = static_cast<double>(samples.size());
    const double mean = std::accumulate(samples.begin(), samples.end(), 0.0) / count;
    double squares = 0;
    for (const double sample : samples) squares += (sample - mean) * (sample - mean);
    return {mean, squares / (count - 1) / count, count - 1};
}

Estimate middle_of(std::vector<double> samples) {
    std::ranges::sort(samples);
    const std::size_t trimmed = samples.size() / 4;
    const auto middle = std::span(samples).subspan(trimmed, samples.size() - 2 * trimmed);
    const auto all = static_cast<double>(samples.size());
    const auto kept = static_cast<double>(middle.size());
    const double value = mean_of(middle).value;
    const double least = middle.front();
    const double most = middle.back();
    for (double& sample : samples) sample = std::clamp(sample, least, most);
    const double squares = mean_of(samples).variance.value_or(0) * all * (all - 1);
    return {value, squares / (kept * (kept - 1)), kept - 1};
}

void BatchMeans::add(pairing::Elapsed duration) {
    filling_.sum += duration;
    if (filled_ == to_draw_) filling_.drawn = duration;
    if (++filled_ < batch_calls_) return;
    batches_.push_back(std::exchange(filling_, {}));
    filled_ = 0;
    if (batches_.size() >= max_batches) join_neighbours();
    to_draw_ = random_() % batch_calls_;
}

void BatchMeans::join_neighbours() {
    if (batches_.size() % 2 == 1) {
        rest_ += batches_.back().sum;
        rest_calls_ += batch_calls_;
    }
    for (std::size_t index = 0; index < batches_.size() / 2; ++index) {
        batches_[index] = {batches_[2 * index].sum + batches_[2 * index + 1].sum,
                           batches_[2 * index + random_() % 2].drawn};
    }
    batches_.resize(batches_.size() / 2);
    batch_calls_ *= 2;
}

void BatchMeans::merge(BatchMeans other) {
    if (batches_.empty()) std::swap(*this, other);
    while (other.batch_calls_ < batch_calls_) other.join_neighbours();
    while (batch_calls_ < other.batch_calls_) join_neighbours();
    batches_.insert(batches_.end(), other.batches_.begin(), other.batches_.end());
    rest_ += other.rest_ + other.filling_.sum;
    rest_calls_ += other.rest_calls_ + other.filled_;
    while (batches_.size() >= max_batches) join_neighbours();
}

void BatchMeans::pack(recording::Archive& archive) {
    constexpr std::uint64_t max_batch_calls = std::uint64_t{1} << 48U;
    archive(batches_, filling_, to_draw_, filled_, batch_calls_, rest_, rest_calls_);
    archive.require(std::has_single_bit(batch_calls_) && batch_calls_ <= max_batch_calls &&
                    batches_.size() < max_batches && filled_ < batch_calls_);
}

std::optional<Estimate> BatchMeans::typical(bool raw) const {
    if (batches_.size() < min_batches) return std::nullopt;
    std::vector<double> drawn;
    drawn.reserve(batches_.size());
    for (const Batch& batch : batches_) {
        drawn.push_back(static_cast<double>(batch.drawn.shown_ns(raw)));
    }
    return middle_of(std::move(drawn));
}

Estimate BatchMeans::estimate(bool raw) const {
    if (batches_.empty()) return {};
    const auto sum_of = [raw](pairing::Elapsed sum) {
        return static_cast<double>(raw ? sum.raw_ns : sum.corrected_ns);
    };
    std::vector<double> means;
    double sum = sum_of(rest_);
    for (const Batch& batch : batches_) {
        // The calls left over join the last batch, so that a slow one among them is not missed.
        const bool is_last = &batch == &batches_.back();
        const double own = sum_of(is_last ? batch.sum + filling_.sum : batch.sum);
        means.push_back(own / static_cast<double>(batch_calls_ + (is_last ? filled_ : 0)));
        sum += own;
    }
    Estimate found = means.size() < min_batches ? Estimate() : mean_of(means);
    found.value = std::max(sum, 0.0) /
                  static_cast<double>(batches_.size() * batch_calls_ + filled_ + rest_calls_);
    return found;
}

double student_quantile(double risk, unsigned freedom) {
    double low = 0;
    double high = std::numbers::pi / 2;
    for (int halving = 0; halving < 60; ++halving) {
        const double middle = (low + high) / 2;
        (student_within(middle, freedom) < 1 - risk ? low : high) = middle;
    }
    return std::sqrt(freedom) * std::tan(high);
}

std::optional<double> WelchTest::margin(const Estimate& first, const Estimate& second) {
    if (!first.variance || !second.variance) return std::nullopt;
    const double variance = *first.variance + *second.variance;
    if (variance <= 0) return 0;
    const auto share = [variance](const Estimate& one) {
        return std::pow(*one.variance / variance, 2) / one.freedom;
    };
    // Rounding down errs on the side of a wider margin.
    const auto freedom = static_cast<unsigned>(
        std::clamp(1 / (share(first) + share(second)) + 1e-9, 1.0, max_freedom));
    const auto [quantile, added] = quantiles_.try_emplace(freedom);
    if (added) quantile->second = student_quantile(risk_, freedom);
    return quantile->second * std::sqrt(variance);
}

}  // namespace upc::statistics
