// The bytes of a checkpoint. Each type lists its members once, in a member or a free function
// `pack`, which serves both to write and to read it. JSON would make every report of a probe set
// several times slower.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "uprobe-count/model/backtrace.hpp"
#include "uprobe-count/model/value.hpp"

namespace upc::recording {

// Once bytes have made no sense, it reads only zeros and empty lists.
class Archive {
public:
    Archive() = default;
    // It reads these, which must outlive it.
    explicit Archive(std::string_view bytes) : unread_(bytes), is_reading_(true) {}

    [[nodiscard]] bool is_reading() const { return is_reading_; }
    [[nodiscard]] bool is_sound() const { return is_sound_; }
    // For the checks that only the owner of a value can make. Gives is_sound().
    bool require(bool condition) { return is_sound_ = is_sound_ && condition; }
    std::string take_bytes() { return std::exchange(written_, {}); }

    template <class... Items>
    void operator()(Items&... items) {
        (transfer(items), ...);
    }
    // Writes a value that has no variable of its own.
    template <class T>
    void write(T item) {
        transfer(item);
    }
    template <class T>
    T read() {
        T item{};
        transfer(item);
        return item;
    }
    // For a list whose items the caller handles: writes this length, or reads one.
    std::size_t length(std::size_t own = 0);

private:
    void transfer_word(std::uint64_t& word);
    void transfer(model::Integer& number);
    void transfer(double& number);
    void transfer(long double& number);
    void transfer(std::string& text);
    void transfer(model::Value& value);
    void transfer(model::StackFrame& frame);
    void transfer(std::shared_ptr<const model::StackFrame>& frame);
    void transfer(model::Backtrace& stack);

    template <class T>
    void transfer(std::optional<T>& item) {
        bool has_value = item.has_value();
        transfer(has_value);
        if (is_reading_) item = has_value ? std::optional(T()) : std::nullopt;
        if (has_value) transfer(*item);
    }
    template <class T>
    void transfer(std::vector<T>& items) {
        const std::size_t count = length(items.size());
        if (is_reading_) items.clear();
        for (std::size_t index = 0; index < count && is_sound_; ++index)
            transfer(is_reading_ ? items.emplace_back() : items[index]);
    }
    template <class First, class Second>
    void transfer(std::pair<First, Second>& pair) {
        (*this)(pair.first, pair.second);
    }
    template <class T>
    void transfer(T& item) {
        if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
            auto word = static_cast<std::uint64_t>(item);
            transfer_word(word);
            item = static_cast<T>(word);
        } else if constexpr (requires { item.pack(*this); }) {
            item.pack(*this);
        } else if constexpr (requires { typename T::mapped_type; }) {
            std::vector<std::pair<typename T::key_type, typename T::mapped_type>> entries(
                item.begin(), item.end());
            transfer(entries);
            if (is_reading_) item = T(entries.begin(), entries.end());
        } else if constexpr (requires { typename T::key_type; }) {
            std::vector<typename T::key_type> keys(item.begin(), item.end());
            transfer(keys);
            if (is_reading_) item = T(keys.begin(), keys.end());
        } else {
            pack(*this, item);
        }
    }

    std::string written_;
    std::string_view unread_;
    bool is_reading_ = false;
    bool is_sound_ = true;
    int depth_ = 0;  // of the value in hand
};

}  // namespace upc::recording
