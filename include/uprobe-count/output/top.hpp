// What `top` shows and what its keys do, apart from any terminal.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "uprobe-count/statistics/live.hpp"

namespace upc::output {

// A byte that was typed, or one of the keys that have none.
enum class KeyPress : std::int16_t {
    enter = '\n',
    escape = 27,
    backspace = 127,
    up = 256,
    down,
    page_up,
    page_down,
    home,
    end,
    resize,
};

struct ScreenLine {
    enum class Look : std::uint8_t { plain, title, heading, faint, warning };

    std::string text;  // printable
    Look look = Look::plain;
};

class TopView {
public:
    // What --sort accepts.
    static std::vector<std::string> column_names();

    // `quit_label` says what the key `q` does.
    TopView(std::string subject, const std::string& sort, std::string quit_label);

    void show(statistics::LiveStatistics live);
    // False if the key asks to quit.
    bool press(KeyPress key);
    // No more than `height` lines. `message` is shown below the table, unless it is empty.
    std::vector<ScreenLine> lines(std::size_t width, std::size_t height,
                                  const std::string& message);

private:
    void edit_search(KeyPress key);
    void sort_by(std::size_t column);
    [[nodiscard]] std::vector<std::size_t> ordered_rows() const;
    [[nodiscard]] std::string title(std::size_t rows) const;
    [[nodiscard]] std::vector<ScreenLine> footer(std::size_t width,
                                                 const std::string& message) const;

    std::string subject_;
    std::string quit_label_;
    statistics::LiveStatistics live_;
    std::size_t sort_column_ = 0;
    bool reversed_ = false;
    bool overall_ = false;
    bool paused_ = false;
    bool searching_ = false;
    std::string search_;
    std::size_t first_row_ = 0;
    std::size_t page_rows_ = 1;
};

}  // namespace upc::output
