#include "sum.hpp"

namespace upc::statistics {

void Sum::add_exact(model::Integer number) {
    model::Integer sum = 0;
    if (__builtin_add_overflow(exact_, number, &sum)) {
        rest_ += static_cast<long double>(number);
        has_rest_ = true;
    } else {
        exact_ = sum;
    }
}

void Sum::add(const model::Value& value) {
    using Kind = model::Value::Kind;
    if (value.kind == Kind::unavailable || value.kind > Kind::pointer) return;
    ++count_;
    if (value.kind == Kind::floating) {
        rest_ += value.floating;
        has_rest_ = true;
        if (value.floating < 0) losses_ -= value.floating;
    } else if (value.integer < 0 &&
               (value.kind == Kind::unsigned_integer || value.kind == Kind::hexadecimal)) {
        rest_ += static_cast<long double>(static_cast<model::UnsignedInteger>(value.integer));
        has_rest_ = true;
    } else {
        add_exact(value.integer);
        if (value.integer < 0) losses_ -= static_cast<long double>(value.integer);
    }
}

void Sum::merge(const Sum& other) {
    add_exact(other.exact_);
    rest_ += other.rest_;
    count_ += other.count_;
    has_rest_ |= other.has_rest_;
    losses_ += other.losses_;
}

model::Value Sum::total() const {
    if (!has_rest_) return {.kind = model::Value::Kind::signed_integer, .integer = exact_};
    return {.kind = model::Value::Kind::floating, .floating = static_cast<double>(real())};
}

SumSummary Sum::summary(Statistic calls, bool is_expected) const {
    if (count_ == 0 && !is_expected) return {};
    SumSummary found{.unavailable = calls.value - count_,
                     .gains = static_cast<double>(real() + losses_),
                     .losses = static_cast<double>(losses_)};
    if (count_ != 0 || calls.value == 0) found.sum = total();
    if (found.unavailable != 0 || !calls.is_complete())
        found.completeness = losses_ != 0 ? Completeness::partial : Completeness::lower_bound;
    return found;
}

std::optional<double> SumSummary::number() const {
    if (!sum) return std::nullopt;
    return sum->kind == model::Value::Kind::floating ? sum->floating
                                                     : static_cast<double>(sum->integer);
}

}  // namespace upc::statistics
