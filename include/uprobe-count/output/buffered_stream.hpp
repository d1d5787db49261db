#pragma once

#include <cstddef>
#include <cstdio>
#include <string>

namespace upc::output {

// Gathers output and writes it in big pieces.
class BufferedStream {
public:
    explicit BufferedStream(std::FILE* stream) : stream_(stream) {}

    // To append whole lines to. Call wrote() afterwards.
    std::string& text() { return text_; }
    void wrote() {
        if (text_.size() >= piece_bytes) flush();
    }
    void flush() {
        failed_ = failed_ || std::fwrite(text_.data(), 1, text_.size(), stream_) != text_.size() ||
                  std::fflush(stream_) != 0;
        text_.clear();
    }
    [[nodiscard]] bool failed() const { return failed_; }

private:
    // What a pipe holds by default. Smaller pieces cost more system calls, and larger ones keep a
    // reader waiting for longer.
    static constexpr std::size_t piece_bytes = 64U << 10U;

    std::FILE* stream_;
    std::string text_;
    bool failed_ = false;
};

}  // namespace upc::output
