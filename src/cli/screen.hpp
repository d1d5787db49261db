// The terminal, taken over for a live display and given back however that ends.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "terminal_hold.hpp"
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

    [[nodiscard]] std::size_t width() const { return width_; }
    [[nodiscard]] std::size_t height() const { return height_; }
    // Waits only for the rest of a key that has begun.
    std::optional<output::KeyPress> read_key();
    void draw(std::span<const output::ScreenLine> lines);

private:
    Screen(Descriptor terminal, const termios& modes, bool colour);
    // Gives whether the size has changed.
    bool follow_size();
    std::optional<std::uint8_t> next_byte(int patience_ms);
    output::KeyPress key_after_escape();

    Descriptor terminal_;
    TerminalHold hold_;
    bool colour_;
    std::size_t width_ = 80;
    std::size_t height_ = 24;
    std::optional<std::uint8_t> unread_;
    std::vector<std::string> shown_;  // what drew each row; empty if the screen must be cleared
};

}  // namespace upc::cli
