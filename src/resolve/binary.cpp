#include "uprobe-count/resolve/binary.hpp"

#include <algorithm>
#include <unordered_set>

#include "function_table.hpp"
#include "locate.hpp"
#include "name_parts.hpp"
#include "packages.hpp"
#include "uprobe-count/dwarf/debug_files.hpp"
#include "uprobe-count/dwarf/derived_symbols.hpp"

namespace upc::resolve {
namespace {

bool tells_of_cfi(const elf::Symbol& symbol) {
    return !dwarf::cfi_slot_named_by(symbol.name).empty();
}

// clang gives each slot of a CFI jump table the size of the whole table, so that the last ones seem
// to hold the functions that follow it.
void shorten_cfi_slots(std::vector<elf::Symbol>& symbols) {
    std::unordered_set<std::string_view> slots;
    for (const elf::Symbol& symbol : symbols) {
        if (tells_of_cfi(symbol)) slots.insert(dwarf::cfi_slot_named_by(symbol.name));
    }
    if (slots.empty()) return;
    for (elf::Symbol& symbol : symbols) {
        if (!slots.contains(symbol.name)) continue;
        const auto next =
            std::ranges::upper_bound(symbols, symbol.address, {}, &elf::Symbol::address);
        if (next != symbols.end())
            symbol.size_bytes = std::min(symbol.size_bytes, next->address - symbol.address);
    }
}

}  // namespace

using model::LinkAddress;

struct Binary::Contents {
    OpenOptions options;
    std::string path;
    std::unique_ptr<elf::File> file;
    std::vector<Diagnostic> warnings;

    // Each is made on first use, and may point into those above it.
    std::optional<dwarf::DebugFiles> debug_files;
    std::optional<std::unique_ptr<dwarf::DebugInfo>> debug;
    std::unique_ptr<dwarf::Frames> frames;
    std::unique_ptr<elf::File> mini_debug_info;
    std::vector<elf::Symbol> merged_symbols;
    std::optional<std::span<const elf::Symbol>> symbols;
    std::optional<elf::GoTables> go_tables;
    std::optional<FunctionTable> functions;
    std::optional<code::FileCode> code;

    const elf::GoTables& read_go_tables() {
        if (!go_tables) go_tables.emplace(*file);
        return *go_tables;
    }

    dwarf::DebugFiles& find_debug_files() {
        if (!debug_files) {
            debug_files =
                dwarf::find_debug_files(*file, {options.search.root, path, options.debug_dirs,
                                                options.debug_file, options.progress});
            std::ranges::copy(debug_files->refusals, std::back_inserter(warnings));
        }
        return *debug_files;
    }

    std::unique_ptr<dwarf::DebugInfo> open_debug_info() {
        dwarf::DebugFiles& found = find_debug_files();
        const elf::File& holder =
            found.separate && found.separate->has_dwarf() ? *found.separate : *file;
        if (!holder.has_dwarf() || found.lacks_shared) return nullptr;
        auto opened = dwarf::DebugInfo::open(*file, holder, found.shared.get());
        if (opened) return *std::move(opened);
        found.refusals.push_back(opened.error());
        warnings.push_back(opened.error());
        return nullptr;
    }

    std::vector<elf::Symbol> symbols_lost_by_stripping(const dwarf::DebugInfo* dwarf) {
        const elf::File* holder = find_debug_files().separate.get();
        if (holder == nullptr || !holder->has_symbol_table()) {
            auto unpacked = file->open_mini_debug_info();
            if (!unpacked) warnings.push_back(unpacked.error());
            if (unpacked) mini_debug_info = *std::move(unpacked);
            holder = mini_debug_info.get();
        }
        if (holder == nullptr)
            return dwarf != nullptr ? functions_of(*dwarf) : read_go_tables().function_symbols();
        std::vector<elf::Symbol> found(holder->symbols().begin(), holder->symbols().end());
        // A debug file has lost the dynamic section that this depends on.
        for (elf::Symbol& symbol : found) symbol.is_preemptible = false;
        return found;
    }

    static std::vector<elf::Symbol> functions_of(const dwarf::DebugInfo& dwarf) {
        std::vector<elf::Symbol> found;
        for (const dwarf::DieRef unit : dwarf.units()) {
            const dwarf::UnitCode& code = dwarf.code_of(unit);
            for (const auto& [range, index] : code.functions) {
                const dwarf::Scope& function = code.scopes[index];
                std::string_view name = dwarf::linkage_name(function.die);
                if (name.empty()) name = dwarf::declared_name(function.die);
                if (name.empty() || range.begin != function.entry) continue;
                found.push_back({.name = name,
                                 .address = range.begin,
                                 .size_bytes = range.size(),
                                 .is_local = true});
            }
        }
        return found;
    }
};

Binary::Binary(std::unique_ptr<Contents> contents) : contents_(std::move(contents)) {}
Binary::~Binary() = default;

Result<std::unique_ptr<Binary>> Binary::open(const std::string& name, const OpenOptions& options) {
    TRY_ASSIGN(const BinaryPaths location, locate_binary(name, options));
    Result<std::unique_ptr<elf::File>> file = elf::File::open(location.open_path);
    if (!file) return file.take_error().at({name, 0, name.size()});
    if (const std::string& path = options.debug_file; !path.empty()) {
        const auto debug_file = elf::File::open_debug(path);
        if (!debug_file) {
            return error("{}", debug_file.error().message)
                .at({path, 0, path.size()})
                .hint(
                    "--debug-file takes an unstripped copy, or what objcopy --only-keep-debug "
                    "wrote");
        }
        if ((*debug_file)->section(".debug_cu_index") != nullptr) {
            return error("{} is a split DWARF package, not a debug file", path)
                .at({path, 0, path.size()})
                .hint(fmt::format("leave --debug-file out; libdw 0.191 or later finds it at {}.dwp",
                                  location.path));
        }
    }
    return std::unique_ptr<Binary>(new Binary(
        std::unique_ptr<Contents>(new Contents{options, location.path, *std::move(file)})));
}

const std::string& Binary::path() const {
    return contents_->path;
}
const elf::File& Binary::file() const {
    return *contents_->file;
}
const OpenOptions& Binary::options() const {
    return contents_->options;
}

const dwarf::DebugInfo* Binary::debug() const {
    if (!contents_->debug) contents_->debug = contents_->open_debug_info();
    return contents_->debug->get();
}

const dwarf::Frames& Binary::frames() const {
    if (!contents_->frames) contents_->frames = std::make_unique<dwarf::Frames>(file(), debug());
    return *contents_->frames;
}

std::span<const elf::Symbol> Binary::symbols() const {
    Contents& c = *contents_;
    if (c.symbols) return *c.symbols;
    // `strip -x` and some distributions leave a table with the exported names alone.
    const bool has_better_table = debug() != nullptr && c.debug_files->separate != nullptr;
    const bool is_merged = !file().has_symbol_table() || has_better_table;
    if (!is_merged && std::ranges::none_of(file().symbols(), tells_of_cfi))
        return *(c.symbols = file().symbols());
    if (is_merged) c.merged_symbols = c.symbols_lost_by_stripping(debug());
    std::ranges::copy(file().symbols(), std::back_inserter(c.merged_symbols));
    elf::sort_and_merge(c.merged_symbols);
    shorten_cfi_slots(c.merged_symbols);
    return *(c.symbols = c.merged_symbols);
}

const code::FileCode& Binary::code() const {
    if (!contents_->code) contents_->code.emplace(file(), frames(), symbols());
    return *contents_->code;
}

FunctionTable& Binary::functions() const {
    if (!contents_->functions) {
        contents_->functions.emplace(symbols(), file().is_go(),
                                     name_fortran_symbols(file(), symbols(), debug()));
    }
    return *contents_->functions;
}

Diagnostic Binary::missing_debug_info() const {
    const dwarf::DebugFiles& found = contents_->find_debug_files();
    Diagnostic problem =
        error("{} has no {}debug information", path(), found.refusals.empty() ? "" : "usable ");
    for (const Diagnostic& refusal : found.refusals) {
        problem.notes.push_back(refusal.message);
        std::ranges::copy(refusal.notes, std::back_inserter(problem.notes));
        std::ranges::copy(refusal.hints, std::back_inserter(problem.hints));
    }
    for (const std::string& place : found.searched) problem.notes.push_back("looked for " + place);
    if (const std::optional<std::string> step =
            how_to_install_debug_info(contents_->options.search.root, path())) {
        problem.hints.push_back(*step);
    } else {
        problem.hints.emplace_back(file().is_go() ? "build it without -ldflags=-s or -w"
                                                  : "build it with -g and do not strip it");
    }
    problem.hints.emplace_back(
        "or name its debug file with --debug-file or --debug-dir, or a server in DEBUGINFOD_URLS");
    return problem;
}

std::string Binary::function_name(LinkAddress address) const {
    const std::vector<const NamedSymbol*> names = functions().starting_at(address);
    // An IFUNC's name stands for its implementations, not for the resolver at its address.
    const auto best = std::ranges::find(names, elf::Symbol::Kind::function,
                                        [](const NamedSymbol* one) { return one->symbol->kind; });
    if (best != names.end()) return (*best)->name.qualified;
    return names.empty() ? fmt::format("{:#x}", address.value) : names[0]->name.qualified;
}

const elf::Symbol* Binary::symbol_holding(LinkAddress address) const {
    for (const NamedSymbol* named : functions().starting_before(address)) {
        if (code().extent_of(*named->symbol).contains(address)) return named->symbol;
    }
    return nullptr;
}

bool Binary::has_go_register_abi() const {
    if (!file().is_go()) return false;
    const auto main = std::ranges::find(symbols(), "runtime.main", &elf::Symbol::name);
    return main == symbols().end() ||
           machine().has_go_register_abi(file().bytes_from(main->address));
}

const elf::GoTables& Binary::go_tables() const {
    return contents_->read_go_tables();
}

std::vector<SourceFrame> Binary::describe(LinkAddress address) const {
    const dwarf::UnitCode* code = debug() != nullptr ? debug()->code_at(address) : nullptr;
    std::vector<const dwarf::Scope*> scopes;
    dwarf::SourcePosition position;
    if (code != nullptr) {
        scopes = code->scopes_at(address);
        position = debug()->position_at(address);
    }
    std::vector<SourceFrame> levels;
    for (; scopes.size() > 1; scopes.pop_back()) {
        levels.push_back({dwarf::name_from_dwarf(scopes.back()->origin).qualified,
                          std::string(position.file), position.line, true});
        position = debug()->call_site_of(scopes.back()->die);
    }
    const elf::Symbol* symbol = symbol_holding(address);
    std::string name = symbol != nullptr ? function_name(symbol->address)
                       : scopes.empty()  ? fmt::format("{:#x}", address.value)
                                         : dwarf::name_from_dwarf(scopes[0]->origin).qualified;
    levels.push_back({std::move(name), std::string(position.file), position.line, false});
    return levels;
}

void Binary::warn(Diagnostic warning) {
    if (std::ranges::count(contents_->warnings, warning.message, &Diagnostic::message) == 0) {
        contents_->warnings.push_back(std::move(warning));
    }
}

std::vector<Diagnostic> Binary::take_warnings() {
    if (contents_->debug && debug() != nullptr) {
        for (Diagnostic& warning : debug()->take_warnings()) warn(std::move(warning));
    }
    return std::exchange(contents_->warnings, {});
}

Diagnostic with_warnings(Binary& binary, Diagnostic problem) {
    for (const Diagnostic& warning : binary.take_warnings()) {
        if (std::ranges::count(problem.notes, warning.message) > 0) continue;
        problem.notes.push_back(warning.message);
        problem.hints.insert(problem.hints.begin(), warning.hints.begin(), warning.hints.end());
    }
    return problem;
}

}  // namespace upc::resolve
