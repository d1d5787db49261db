#include "uprobe-count/recording/archive.hpp"

#include <bit>
#include <cmath>

namespace upc::recording {
namespace {

// Values are read, printed and freed by recursion.
constexpr int max_value_depth = 200;

}  // namespace

// Seven bits in each byte, the lowest first.
void Archive::transfer_word(std::uint64_t& word) {
    if (!is_reading_) {
        std::uint64_t rest = word;
        for (; rest >= 0x80; rest >>= 7U) written_ += static_cast<char>(rest | 0x80U);
        written_ += static_cast<char>(rest);
        return;
    }
    word = 0;
    for (unsigned shift = 0; require(shift < 64 && !unread_.empty()); shift += 7) {
        const auto byte = static_cast<std::uint8_t>(unread_.front());
        unread_.remove_prefix(1);
        word |= std::uint64_t{byte & 0x7fU} << shift;
        if (byte < 0x80) return;
    }
    word = 0;
}

std::size_t Archive::length(std::size_t own) {
    transfer(own);
    return !is_reading_ || require(own <= unread_.size()) ? own : 0;
}

void Archive::transfer(model::Integer& number) {
    auto high = static_cast<std::uint64_t>(static_cast<model::UnsignedInteger>(number) >> 64U);
    auto low = static_cast<std::uint64_t>(number);
    (*this)(high, low);
    number = static_cast<model::Integer>(model::UnsignedInteger{high} << 64U | low);
}

void Archive::transfer(double& number) {
    auto bits = std::bit_cast<std::uint64_t>(number);
    transfer(bits);
    number = std::bit_cast<double>(bits);
}

// As two doubles, since machines differ in what a long double is.
void Archive::transfer(long double& number) {
    auto high = static_cast<double>(number);
    auto low = std::isfinite(high) ? static_cast<double>(number - high) : 0.0;
    (*this)(high, low);
    if (is_reading_) number = static_cast<long double>(high) + low;
}

void Archive::transfer(std::string& text) {
    const std::size_t size = length(text.size());
    if (is_reading_) {
        text = unread_.substr(0, size);
        unread_.remove_prefix(size);
    } else {
        written_ += text;
    }
}

void Archive::transfer(model::Value& value) {
    ++depth_;
    (*this)(value.kind, value.integer, value.floating, value.text, value.name);
    if (!is_reading_ ||
        require(value.kind <= model::Value::Kind::array && depth_ <= max_value_depth)) {
        transfer(value.children);
    }
    --depth_;
}

void Archive::transfer(model::StackFrame& frame) {
    (*this)(frame.function, frame.file, frame.line, frame.binary, frame.address, frame.is_inlined,
            frame.follows_gap);
}

void Archive::transfer(std::shared_ptr<const model::StackFrame>& frame) {
    std::optional<model::StackFrame> own = frame ? std::optional(*frame) : std::nullopt;
    transfer(own);
    if (is_reading_) frame = own ? std::make_shared<model::StackFrame>(*std::move(own)) : nullptr;
}

void Archive::transfer(model::Backtrace& stack) {
    (*this)(stack.caller, stack.frames, stack.stopped);
    if (!is_reading_) return;
    stack.id = stack.caller_id = model::Backtrace::no_id;
    for (const auto& frame : stack.frames) require(frame != nullptr);
}

}  // namespace upc::recording
