// Takes readable names and paths apart.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace upc::resolve {

// Split at each "::" outside brackets.
std::vector<std::string_view> components_of(std::string_view qualified);
// "twice" for "twice<int>", "main" for "main()". An operator keeps its punctuation.
std::string_view base_of(std::string_view component);
// ".resume" for "task<int>.resume", which is not the function "task".
std::string_view suffix_after_brackets(std::string_view component);
// Every component's base: "std::vector::push_back".
std::string plain_name(std::string_view qualified);
// What a look-up by name starts from: the base of the last component, after any dot.
std::string last_word(std::string_view qualified, bool is_go);
// Where the "(int) const" at the end of a C++ name starts; the name's length if there is none.
std::size_t signature_start(std::string_view name);
// The text with a space in place of each bracket and what it encloses.
std::string outside_brackets(std::string_view text);

// Whether two spellings of C++ types or argument lists mean the same. With `loosely`, `typed`
// may leave out the scopes of the types.
bool same_types(std::string_view typed, std::string_view actual, bool loosely);

// Whether `typed`, which may be a glob, is the path or some last components of it.
bool names_path(std::string_view typed, std::string_view path);
// Units of one build may spell one file with more or fewer directories.
bool same_file(std::string_view a, std::string_view b);
// As few last components of the path as tell it from the others.
std::string_view distinguishing_tail(std::string_view path,
                                     std::span<const std::string_view> others);

}  // namespace upc::resolve
