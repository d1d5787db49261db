#include "uprobe-count/statistics/accumulator.hpp"

#include <algorithm>
#include <cmath>

namespace upc::statistics {
namespace {

using pairing::Elapsed;

// The first stored word. A change in the meaning or the order of the others needs new ones.
constexpr std::uint64_t stored_sums = 1;
constexpr std::uint64_t stored_details = 2;

Elapsed longer_of(Elapsed left, Elapsed right) {
    return {std::max(left.raw_ns, right.raw_ns), std::max(left.corrected_ns, right.corrected_ns)};
}

// The squares are taken about the whole part of the mean, which integers do exactly. So a small
// spread about a large mean is not rounded away.
std::uint64_t standard_deviation(std::uint64_t count, std::int64_t sum, __uint128_t squares) {
    if (count < 2) return 0;
    const __int128_t mean = __int128_t{sum} / count;
    const auto remainder = static_cast<double>(__int128_t{sum} % count);
    const auto about_mean = static_cast<double>(
        squares - static_cast<__uint128_t>(mean) *
                      static_cast<__uint128_t>(2 * __int128_t{sum} - mean * count));
    const auto samples = static_cast<double>(count);
    const double variance = (about_mean - remainder * remainder / samples) / (samples - 1);
    return static_cast<std::uint64_t>(std::sqrt(std::clamp(variance, 0.0, 0x1p124)));
}

}  // namespace

void Accumulator::Distribution::add(std::int64_t duration_ns) {
    const std::uint64_t shown_ns = std::max<std::int64_t>(duration_ns, 0);
    min_ns = std::min(min_ns, shown_ns);
    squares += __int128_t{duration_ns} * duration_ns;
    histogram.add(shown_ns);
}

void Accumulator::Distribution::merge(const Distribution& other) {
    min_ns = std::min(min_ns, other.min_ns);
    squares += other.squares;
    for (const Histogram::Bucket& bucket : other.histogram.buckets())
        histogram.add(bucket.low_ns, bucket.count);
}

Accumulator Accumulator::detailed() {
    Accumulator made;
    made.details_ = std::make_unique<Details>();
    return made;
}

void Accumulator::add(const pairing::Call& call, const pairing::Claim& claim) {
    using Outcome = pairing::Call::Outcome;
    ++calls_;
    if (!call.timed()) {
        if (!details_) return;
        details_->untimed.abandoned += call.outcome == Outcome::abandoned;
        details_->untimed.unfinished += call.outcome == Outcome::unfinished;
        details_->untimed.lost += call.outcome == Outcome::lost;
        details_->untimed.evicted += call.outcome == Outcome::evicted;
        details_->untimed.disturbed += call.outcome == Outcome::disturbed;
        return;
    }
    ++timed_;
    calibrated_ += call.resolution_ns.has_value();
    scheduled_ += call.off_cpu.has_value();
    total_ += claim.time;
    sum_ += call.duration;
    self_ += call.self;
    max_ = longer_of(max_, call.duration);
    if (call.off_cpu) off_cpu_ = off_cpu_ + claim.off_cpu;
    resolution_sum_ns_ += call.resolution_ns.value_or(0);
    if (!details_) return;
    details_->raw.add(call.duration.raw_ns);
    details_->corrected.add(call.duration.corrected_ns);
}

// The members that merge by addition, in their stored order.
template <class Self, class Visit>
void Accumulator::for_each_sum(Self& self, Visit visit) {
    for (auto* sum :
         {&self.calls_, &self.timed_, &self.calibrated_, &self.scheduled_,
          &self.off_cpu_.blocked_ns, &self.off_cpu_.waiting_ns, &self.resolution_sum_ns_}) {
        visit(*sum);
    }
    for (auto* time : {&self.total_, &self.sum_, &self.self_}) {
        visit(time->raw_ns);
        visit(time->corrected_ns);
    }
    if (!self.details_) return;
    UntimedCounts& untimed = self.details_->untimed;
    for (auto* sum : {&untimed.abandoned, &untimed.unfinished, &untimed.lost, &untimed.evicted,
                      &untimed.disturbed})
        visit(*sum);
}

void Accumulator::merge(const Accumulator& other) {
    if (!other.details_) details_.reset();
    std::vector<std::uint64_t> sums;
    for_each_sum(other, [&](auto sum) { sums.push_back(sum); });
    for_each_sum(*this, [next = sums.begin()](auto& sum) mutable { sum += *next++; });
    max_ = longer_of(max_, other.max_);
    if (!details_) return;
    details_->raw.merge(other.details_->raw);
    details_->corrected.merge(other.details_->corrected);
}

std::vector<std::uint64_t> Accumulator::store() const {
    std::vector<std::uint64_t> words = {details_ ? stored_details : stored_sums,
                                        max_.shown_ns(true), max_.shown_ns(false)};
    for_each_sum(*this, [&](auto sum) { words.push_back(sum); });
    if (!details_) return words;
    for (const Distribution* each : {&details_->raw, &details_->corrected}) {
        const std::vector<Histogram::Bucket> buckets = each->histogram.buckets();
        words.insert(words.end(), {each->min_ns, static_cast<std::uint64_t>(each->squares >> 64U),
                                   static_cast<std::uint64_t>(each->squares), buckets.size()});
        for (const Histogram::Bucket& bucket : buckets)
            words.insert(words.end(), {bucket.low_ns, bucket.count});
    }
    return words;
}

std::optional<Accumulator> Accumulator::restore(std::span<const std::uint64_t> words) {
    std::size_t read = 0;
    const auto next = [&] { return read++ < words.size() ? words[read - 1] : 0; };
    Accumulator found = next() == stored_details ? detailed() : Accumulator();
    found.max_ = {static_cast<std::int64_t>(next()), static_cast<std::int64_t>(next())};
    for_each_sum(found, [&](auto& sum) { sum = next(); });
    if (found.timed_ > found.calls_) return std::nullopt;
    for (const bool raw : {true, false}) {
        if (!found.details_) break;
        Distribution& each = raw ? found.details_->raw : found.details_->corrected;
        each.min_ns = next();
        each.squares = __uint128_t{next()} << 64U;
        each.squares |= next();
        std::uint64_t samples = 0;
        for (std::uint64_t left = next(); left > 0 && read < words.size(); --left) {
            const std::uint64_t low_ns = next();
            const std::uint64_t count = next();
            each.histogram.add(low_ns, count);
            samples += count;
        }
        if (samples != found.timed_ || (samples != 0 && each.min_ns > found.max_.shown_ns(raw)))
            return std::nullopt;
    }
    // This refuses an unknown first word, too few or too many, and buckets that are none.
    if (!std::ranges::equal(found.store(), words)) return std::nullopt;
    return found;
}

void Accumulator::pack(recording::Archive& archive) {
    std::vector<std::uint64_t> words =
        archive.is_reading() ? std::vector<std::uint64_t>() : store();
    archive(words);
    if (!archive.is_reading()) return;
    std::optional<Accumulator> found = restore(words);
    if (archive.require(found.has_value())) *this = *std::move(found);
}

CallSummary Accumulator::summary(bool raw, Coverage coverage,
                                 std::uint64_t unrecorded_calls) const {
    CallSummary summary;
    summary.calls_ = calls_ + unrecorded_calls;
    summary.timed_ = timed_;
    summary.coverage_ = coverage;
    if (timed_ == 0) return summary;
    summary.sum_ns_ = sum_.shown_ns(raw);
    if (!raw && calibrated_ != 0) summary.resolution_ns_ = resolution_sum_ns_ / timed_;
    summary.set(Time::total, total_.shown_ns(raw));
    summary.set(Time::self, self_.shown_ns(raw));
    summary.set(Time::max, max_.shown_ns(raw));
    summary.set(Time::mean,
                std::min((sum_.shown_ns(raw) + timed_ / 2) / timed_, max_.shown_ns(raw)));
    if (details_) add_distribution(summary, raw);
    // The time of a call that the scheduler's events do not cover would seem to be running time.
    if (scheduled_ != timed_) return summary;
    // Probes cost running time, so that is where the correction of a total falls.
    const std::uint64_t off_cpu_ns = off_cpu_.blocked_ns + off_cpu_.waiting_ns;
    if (summary.resolution_ns_)
        summary.set(Time::total, std::max(summary.at(Time::total), off_cpu_ns));
    summary.set(Time::running,
                summary.at(Time::total) - std::min(summary.at(Time::total), off_cpu_ns));
    summary.set(Time::blocked, off_cpu_.blocked_ns);
    summary.set(Time::waiting, off_cpu_.waiting_ns);
    return summary;
}

void Accumulator::add_distribution(CallSummary& summary, bool raw) const {
    const Distribution& own = raw ? details_->raw : details_->corrected;
    const std::uint64_t max_ns = summary.at(Time::max);
    const auto percentile = [&](std::uint64_t permille) {
        const std::uint64_t rank = (timed_ * permille + 999) / 1000;
        if (rank == timed_) return max_ns;
        return rank == 1 ? own.min_ns
                         : std::clamp(own.histogram.sample_ns(rank), own.min_ns, max_ns);
    };
    summary.set(Time::min, own.min_ns);
    summary.set(Time::p50, percentile(500));
    summary.set(Time::p90, percentile(900));
    summary.set(Time::p99, percentile(990));
    summary.set(Time::p999, percentile(999));
    summary.set(Time::stddev,
                standard_deviation(timed_, raw ? sum_.raw_ns : sum_.corrected_ns, own.squares));

    // Corrected calls below zero can bring a sum under the longest call, which would contradict
    // the distribution beside it. Plain sums are left unbiased, since flame graphs add them up.
    const std::uint64_t total_ns = std::max(summary.at(Time::total), max_ns);
    const bool is_all_self =
        raw ? self_.raw_ns == total_.raw_ns : self_.corrected_ns == total_.corrected_ns;
    summary.set(Time::total, total_ns);
    summary.set(Time::self, is_all_self ? total_ns : std::min(summary.at(Time::self), total_ns));
}

Histogram Accumulator::histogram(bool raw) const {
    if (!details_) return {};
    return (raw ? details_->raw : details_->corrected).histogram;
}

}  // namespace upc::statistics
