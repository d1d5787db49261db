// How sure a measured statistic is, and whether two of them differ.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <random>
#include <span>
#include <vector>

#include "uprobe-count/pairing/call.hpp"
#include "uprobe-count/pairing/stored.hpp"

namespace upc::statistics {

struct Estimate {
    double value = 0;
    std::optional<double> variance;  // of `value` itself; absent where too little was measured
    double freedom = 1;              // the degrees of freedom of that variance
};

// The mean of two or more independent samples.
Estimate mean_of(std::span<const double> samples);

// The mean of the middle half of five or more, with the variance that Yuen's test gives it.
Estimate middle_of(std::vector<double> samples);

// Successive calls are not independent: a cold cache or a busy neighbour slows thousands in a row,
// so their own variance makes a mean look far surer than it is. The means of a few long batches of
// calls are nearly independent, and theirs does not.
class BatchMeans {
public:
    void add(pairing::Elapsed duration);
    void merge(BatchMeans other);
    void pack(recording::Archive& archive);
    // Of the mean duration, in nanoseconds.
    [[nodiscard]] Estimate estimate(bool raw) const;
    // Of a typical duration, which a few slow calls do not move. They would move every long batch's
    // mean, so it is the middle of one call drawn from each batch. Nothing if there are too few.
    [[nodiscard]] std::optional<Estimate> typical(bool raw) const;

private:
    struct Batch {
        pairing::Elapsed sum;
        pairing::Elapsed drawn;

        void pack(recording::Archive& archive) { archive(sum, drawn); }
    };

    void join_neighbours();

    std::vector<Batch> batches_;  // the full ones
    Batch filling_;
    // A fixed stride could fall in step with the program's own pattern. The seed is fixed, so a
    // recording always gives the same answer.
    std::minstd_rand random_;
    std::uint64_t to_draw_ = 0;  // the place of that call in the batch that is filling
    std::uint64_t filled_ = 0;
    std::uint64_t batch_calls_ = 1;
    // What merging left over, which counts only for the mean itself.
    pairing::Elapsed rest_;
    std::uint64_t rest_calls_ = 0;
};

// The t for which Student's distribution has `risk` outside -t..t.
double student_quantile(double risk, unsigned freedom);

// Welch's test, at one risk of taking noise for a change.
class WelchTest {
public:
    explicit WelchTest(double risk) : risk_(risk) {}

    // How far apart the two may be by chance. Nothing if the variance of either is unknown.
    std::optional<double> margin(const Estimate& first, const Estimate& second);

private:
    double risk_;
    std::map<unsigned, double> quantiles_;  // by degrees of freedom
};

}  // namespace upc::statistics
