#include "wrapper_options.hpp"

#include <array>

#include "uprobe-count/base/text.hpp"

namespace upc::cli {
namespace {

// The standard libraries of C++, Rust and Go, and the C library's own ways to allocate.
constexpr auto usual_wrappers = std::to_array<std::string_view>(
    {"std::*",        "__gnu_cxx::*",     "__gthread_*", "__libcpp_*", "__cxa_*",
     "operator new*", "operator delete*", "alloc::*",    "core::*",    "<std::*",
     "<alloc::*",     "<core::*",         "__rust_*",    "__rdl_*",    "runtime.*",
     "sync.*",        "strdup",           "strndup",     "__strdup",   "__strndup"});

}  // namespace

void WrapperOptions::declare(std::vector<Option>& options) {
    options.push_back({"--past-wrappers", "",
                       "as the caller, show the first function outside the standard library",
                       &usual});
    options.push_back({"--wrapper", "GLOB",
                       "for calls made by the functions that match, show their own callers",
                       &named});
}

std::vector<std::string> WrapperOptions::patterns() const {
    std::vector<std::string> all;
    if (usual) all.assign(usual_wrappers.begin(), usual_wrappers.end());
    for (const std::string& pattern : named) all.emplace_back(trim(pattern));
    return all;
}

}  // namespace upc::cli
