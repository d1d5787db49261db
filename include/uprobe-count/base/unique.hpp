#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

namespace upc {

// For short lists whose order matters, such as the notes of a row.
inline void add_once(std::vector<std::string>& texts, std::string text) {
    if (std::ranges::find(texts, text) == texts.end()) texts.push_back(std::move(text));
}

}  // namespace upc
