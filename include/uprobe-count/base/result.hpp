#pragma once

#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "uprobe-count/base/diagnostic.hpp"

namespace upc {

// A value, or the diagnostic that says why there is none. The project throws no exceptions.
template <class T = void>
class Result;

template <>
class [[nodiscard]] Result<void> {
public:
    Result() = default;
    // NOLINTNEXTLINE(google-explicit-constructor): `return error(...)` is the point.
    Result(Diagnostic problem) : problem_(std::make_shared<Diagnostic>(std::move(problem))) {}

    explicit operator bool() const { return problem_ == nullptr; }
    [[nodiscard]] const Diagnostic& error() const { return *problem_; }
    // A copy to return, or to add to: `return result.take_error().hint("...")`.
    [[nodiscard]] Diagnostic take_error() const { return *problem_; }

private:
    std::shared_ptr<const Diagnostic> problem_;
};

template <class T>
class [[nodiscard]] Result : public Result<void> {
public:
    using Result<void>::Result;
    Result() = delete;
    template <class From = T>
    requires(std::is_convertible_v<From, T> && !std::is_same_v<std::decay_t<From>, Result>)
        // NOLINTNEXTLINE(google-explicit-constructor,bugprone-forwarding-reference-overload)
        Result(From&& value)
        : value_(std::in_place, std::forward<From>(value)) {}

    T& operator*() & { return *value_; }
    const T& operator*() const& { return *value_; }
    T&& operator*() && { return std::move(*value_); }
    T* operator->() { return &*value_; }
    const T* operator->() const { return &*value_; }

private:
    std::optional<T> value_;
};

}  // namespace upc

#define UPC_JOIN_INNER(a, b) a##b
#define UPC_JOIN(a, b) UPC_JOIN_INNER(a, b)

// Returns the error of a failed Result.
#define TRY(expression)                                                                        \
    do {                                                                                       \
        if (auto tried_result = (expression); !tried_result) return tried_result.take_error(); \
    } while (false)

// TRY_ASSIGN(auto text, read_file(path)): declares or assigns the value, or returns the error.
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define TRY_ASSIGN(target, expression) \
    TRY_ASSIGN_VIA(UPC_JOIN(tried_, __COUNTER__), target, expression)
#define TRY_ASSIGN_VIA(result, target, expression) \
    auto result = (expression);                    \
    if (!result) return result.take_error();       \
    target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
