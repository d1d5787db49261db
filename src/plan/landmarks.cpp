// A process that ends before anyone reads /proc/PID/maps takes its layout with it, and under a
// probe set nobody is there to read. But the loader has left the layout in the process's memory,
// where each record can fetch a little of it: the probed file's GOT points into the libraries that
// it uses, and the loader's list of objects is reached from a program's DT_DEBUG or from the C
// library's GOT. A fetch has eight loads, so only the head of that list is in reach.
//
// Which libraries the process will get is a guess made now, and a lazily bound slot points nowhere
// useful until its first call. So each pointer comes with a second fetch, of the build id that lies
// at a known distance from its target, and is believed only where that agrees.
#include "landmarks.hpp"

#include <elf.h>

#include <algorithm>
#include <map>

namespace upc::plan {
namespace {

using model::Fetch;
using model::LinkAddress;

// Each costs a hit two fields and up to fifteen loads.
constexpr std::size_t max_landmarks = 6;

// In <link.h>'s r_debug and link_map, which debuggers rely on.
constexpr std::int32_t first_map_offset = 8;
constexpr std::int32_t dynamic_offset = 16;
constexpr std::int32_t next_map_offset = 24;

// The loader's own state, whose first member is the program's link_map.
constexpr std::string_view loader_state = "_rtld_global";

struct Pointer {
    Fetch fetch;
    LinkAddress target;
    bool is_lazy = false;
};

Fetch word_at(LinkAddress address) {
    return {.base = Fetch::Base::global, .number = address.value, .offsets = {0}};
}

Fetch through(Fetch pointer, std::uint64_t offset, std::uint32_t size_bytes = 8) {
    pointer.offsets.push_back(static_cast<std::int32_t>(offset));
    pointer.size_bytes = size_bytes;
    return pointer;
}

std::optional<LinkAddress> build_id_address(const elf::File& file) {
    constexpr std::size_t header_bytes = 16;
    const elf::Section* note = file.section(".note.gnu.build-id");
    if (note == nullptr || note->range.size() < header_bytes + 8) return std::nullopt;
    return note->range.begin + header_bytes;
}

// By name. Data is left out, since a program may have its own copy.
std::map<std::string_view, LinkAddress> exported_functions(const elf::File& library) {
    std::map<std::string_view, LinkAddress> found;
    std::vector<std::string_view> unsure;
    for (const elf::Symbol& symbol : library.symbols()) {
        if (symbol.is_local) continue;
        const bool agrees =
            found.emplace(symbol.name, symbol.address).first->second == symbol.address;
        if (!agrees || symbol.kind != elf::Symbol::Kind::function) unsure.push_back(symbol.name);
    }
    for (const std::string_view name : unsure) found.erase(name);
    return found;
}

std::optional<Pointer> pointer_in_got(const elf::File& file, const elf::File& library) {
    const std::map<std::string_view, LinkAddress> exported = exported_functions(library);
    const elf::Section* eager = file.section(".got");
    const elf::Section* lazy = file.section(".got.plt");
    std::optional<Pointer> best;
    for (const elf::Relocation& relocation : file.relocations()) {
        if (relocation.kind != elf::Relocation::Kind::symbol || relocation.target) continue;
        const auto target = exported.find(relocation.symbol);
        if (target == exported.end()) continue;
        if (eager != nullptr && eager->range.contains(relocation.slot)) {
            return Pointer{word_at(relocation.slot), target->second};
        }
        if (!best && lazy != nullptr && lazy->range.contains(relocation.slot)) {
            best = Pointer{word_at(relocation.slot), target->second, true};
        }
    }
    return best;
}

// To the base of the program's Nth library. The program and the vDSO come first in the list.
std::optional<Pointer> pointer_in_list(const elf::File& program, std::size_t position) {
    const elf::Section* dynamic = program.section(".dynamic");
    if (!program.is_program() || dynamic == nullptr) return std::nullopt;
    for (std::size_t at = 0; at + sizeof(Elf64_Dyn) <= dynamic->bytes.size();
         at += sizeof(Elf64_Dyn)) {
        if (load<Elf64_Dyn>(&dynamic->bytes[at]).d_tag != DT_DEBUG) continue;
        Fetch map = through(word_at(dynamic->range.begin + at + 8), first_map_offset);
        map.offsets.insert(map.offsets.end(), position + 2, next_map_offset);
        if (map.offsets.size() + 2 > model::max_fetch_loads) break;
        return Pointer{through(map, 0), {}};
    }
    return std::nullopt;
}

class Chooser {
public:
    Chooser(const elf::SearchContext& search, model::Capture& capture)
        : search_(search), capture_(capture) {}

    bool add(const elf::File& library, const std::optional<Pointer>& pointer) {
        const std::optional<LinkAddress> proof = build_id_address(library);
        if (!pointer || !proof || capture_.landmarks.size() == max_landmarks) return false;
        std::string path = library.path();
        if (path.starts_with(search_.root)) path.erase(0, search_.root.size());
        capture_.landmarks.push_back({elf::real_path(search_.root, path).value_or(path),
                                      library.build_id(), pointer->target});
        fetches.push_back(pointer->fetch);
        fetches.push_back(through(pointer->fetch, *proof - pointer->target));
        return true;
    }

    std::vector<Fetch> fetches;

private:
    const elf::SearchContext& search_;
    model::Capture& capture_;
};

bool is_c_library(const elf::File& file) {
    return file.soname() == "libc.so.6";
}

// Given a pointer into the C library, or none in that library itself.
std::optional<Fetch> pointer_to_loader_state(const elf::File& c_library,
                                             const std::optional<Pointer>& pointer) {
    const auto relocations = c_library.relocations();
    const auto found = std::ranges::find(relocations, loader_state, &elf::Relocation::symbol);
    if (found == relocations.end()) return std::nullopt;
    return pointer ? through(pointer->fetch, found->slot - pointer->target) : word_at(found->slot);
}

std::optional<Pointer> pointer_into_loader(const elf::File& loader,
                                           const std::optional<Fetch>& state) {
    const auto symbols = loader.symbols();
    const auto found = std::ranges::find(symbols, loader_state, &elf::Symbol::name);
    if (!state || found == symbols.end()) return std::nullopt;
    return Pointer{*state, found->address};
}

// A library that calls nothing of the C library's still refers to its __cxa_finalize.
void add_c_library(elf::Dependencies& dependencies, const elf::SearchContext& search) {
    const auto is_it = [](const auto& library) { return is_c_library(*library); };
    if (std::ranges::any_of(dependencies.libraries, is_it)) return;
    const std::optional<std::string> path = elf::find_library("libc.so.6", search);
    if (!path) return;
    if (auto opened = elf::File::open(search.root + *path)) {
        dependencies.libraries.push_back(*std::move(opened));
    }
}

}  // namespace

std::vector<Fetch> choose_landmarks(const elf::File& file, const elf::SearchContext& search,
                                    model::Capture& capture) {
    if (file.is_program() && file.is_static()) return {};
    elf::Dependencies dependencies = elf::load_dependencies(file, search);
    if (!file.is_program() && !is_c_library(file)) add_c_library(dependencies, search);
    const auto& libraries = dependencies.libraries;

    Chooser chooser(search, capture);
    std::optional<Fetch> state;
    if (is_c_library(file)) state = pointer_to_loader_state(file, std::nullopt);
    for (const auto& library : libraries) {
        if (!is_c_library(*library)) continue;
        const std::optional<Pointer> pointer = pointer_in_got(file, *library);
        if (chooser.add(*library, pointer)) state = pointer_to_loader_state(*library, pointer);
    }
    for (std::size_t position = 0; position < libraries.size(); ++position) {
        const elf::File& library = *libraries[position];
        if (is_c_library(library)) continue;
        std::optional<Pointer> pointer = pointer_into_loader(library, state);
        // The loader is deep in many a stack, but calls little that is worth its loads.
        if (pointer && capture.depth == 0 && !is_c_library(file)) continue;
        if (!pointer) pointer = pointer_in_got(file, library);
        if (!pointer || pointer->is_lazy) {
            if (auto listed = pointer_in_list(file, position)) pointer = std::move(listed);
        }
        chooser.add(library, pointer);
    }
    capture.sees_program = state && !file.is_program() && !capture.landmarks.empty();
    if (capture.sees_program) {
        const Fetch map = through(*state, 0);
        chooser.fetches.push_back(through(map, 0, model::Capture::link_map_bytes));
        chooser.fetches.push_back(
            through(through(map, dynamic_offset), 0, model::Capture::dynamic_bytes));
    }
    return std::move(chooser.fetches);
}

}  // namespace upc::plan
