// The terminal, taken over for a live display and given back however that ends.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/output/top.hpp"

namespace upc::cli {

// Keeps everything else off the terminal: this process's warnings, and a command that is started
// meanwhile. Where stdout and stderr are the terminal they go to a scratch file, and where stdin is
// it reads nothing. What was redirected stays so.
class DivertedStreams {
public:
    // Fails if neither stdout nor stderr is a terminal.
    static Result<std::unique_ptr<DivertedStreams>> divert();
    DivertedStreams(const DivertedStreams&) = delete;
    DivertedStreams& operator=(const DivertedStreams&) = delete;
    ~DivertedStreams() { give_back(); }

    [[nodiscard]] int terminal() const;
    [[nodiscard]] std::string last_line() const;
    // Undoes the diversion, and prints what has been kept since the last call.
    void give_back();

private:
    DivertedStreams() = default;

    std::array<Descriptor, 3> originals_;  // of those that were diverted
    Descriptor kept_;
    std::uint64_t printed_bytes_ = 0;
};

class Screen {
public:
    static Result<std::unique_ptr<Screen>> open(int terminal, bool colour);
    Screen(const Screen&) = delete;
    Screen& operator=(const Screen&) = delete;
    ~Screen();

    [[nodiscard]] std::size_t width() const;
    [[nodiscard]] std::size_t height() const;
    // Never waits.
    std::optional<output::KeyPress> read_key();
    void draw(std::span<const output::ScreenLine> lines);

private:
    struct Contents;
    Screen();
    std::unique_ptr<Contents> contents_;
};

}  // namespace upc::cli
