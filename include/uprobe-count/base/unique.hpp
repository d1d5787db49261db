#pragma once

#include <algorithm>
#include <type_traits>
#include <utility>
#include <vector>

namespace upc {

// For short lists whose order matters, such as the notes of a row.
template <class Item>
void add_once(std::vector<Item>& items, std::type_identity_t<Item> item) {
    if (std::ranges::find(items, item) == items.end()) items.push_back(std::move(item));
}

}  // namespace upc
