// The input is the files of one part, one after another with a separator between them.
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>

#include "print_all.hpp"
#include "uprobe-count/base/file.hpp"
#include "uprobe-count/pairing/replay.hpp"

namespace {

struct Scratch {
    Scratch() {
        if (mkdtemp(path.data()) == nullptr) std::abort();
        std::filesystem::create_directory(path + "/part-0");
    }
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch() { std::filesystem::remove_all(path); }

    std::string path = std::filesystem::temp_directory_path() / "fuzz-recording-XXXXXX";
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    static const Scratch scratch;
    constexpr std::string_view separator = "\n--next file--\n";
    constexpr std::array names = {"recording.json",     "part-0/part.json",   "part-0/plan.jsonl",
                                  "part-0/facts.jsonl", "part-0/types-0.btf", "part-0/cpu-0.pages",
                                  "part-0/cpu-1.pages"};
    std::string_view rest = upc::text_of({data, size});
    for (const char* name : names) {
        const std::string_view contents = rest.substr(0, rest.find(separator));
        rest.remove_prefix(std::min(rest.size(), contents.size() + separator.size()));
        if (!upc::replace_file(scratch.path + "/" + name, contents)) std::abort();
    }
    upc::testing::print_all(
        [](const auto& sinks, const auto& selection) {
            upc::pairing::Consumers consumers{sinks, upc::pairing::Selector(selection)};
            return upc::pairing::replay({&scratch.path, 1}, consumers);
        },
        size);
    return 0;
}
