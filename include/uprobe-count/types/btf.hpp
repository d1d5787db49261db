// Types to and from BTF, the compact format in which a recording keeps them.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/base/result.hpp"
#include "uprobe-count/machine/machine.hpp"
#include "uprobe-count/model/address.hpp"
#include "uprobe-count/model/type.hpp"

struct btf;
struct btf_type;

namespace upc::types {

struct BtfDeleter {
    void operator()(btf* handle) const;
};

// A global or a function, for naming the pointers to it.
struct NamedRange {
    std::string name;
    model::LinkAddress begin;
    std::uint64_t size_bytes = 0;

    // "table+16". Empty for an address outside it.
    [[nodiscard]] std::string name_of(model::LinkAddress address) const;
};

// The symbol of a Go type's descriptor is this and the type's name.
constexpr std::string_view go_type_prefix = "type ";

class BtfWriter {
public:
    BtfWriter();

    // Adds the type and those of its members, but not what its pointers lead to, which no value
    // holds. A type is known by its address, so it must outlive the writer.
    std::uint32_t add(const model::Type& type);
    // As variables in a section. BTF has no room for those past the first 4 GiB.
    void add_symbols(std::span<const NamedRange> symbols);
    // Empty if no type was added, even if symbols were.
    [[nodiscard]] std::string bytes() const;

private:
    int add_new(const model::Type& type);
    int add_members(const model::Type& type);
    int add_enum(const model::Type& type);

    std::unique_ptr<btf, BtfDeleter> btf_;
    std::map<const model::Type*, std::uint32_t> ids_;
    model::Type index_type_ = model::integer_type(4, false);
};

struct Prototype {
    std::vector<std::pair<std::string, const model::Type*>> parameters;
    const model::Type* result = nullptr;
};

// Owns the types that it gives. What is damaged becomes an opaque type.
class BtfReader {
public:
    static Result<std::unique_ptr<BtfReader>> from_bytes(std::string_view bytes,
                                                         const machine::Machine& machine);
    // Raw BTF, or an ELF file with a .BTF section.
    static Result<std::unique_ptr<BtfReader>> from_file(const std::string& path,
                                                        const machine::Machine& machine);

    [[nodiscard]] std::uint32_t type_count() const;
    const model::Type& type(std::uint32_t id);
    // Nothing for an unknown name, and for one that several different functions have.
    std::optional<Prototype> function(std::string_view name);
    const model::Type* variable(std::string_view name);
    // By what BtfWriter::add_symbols() was given. Empty if the address lies in none of them.
    [[nodiscard]] std::string symbol_at(model::LinkAddress address) const;

private:
    BtfReader(btf* handle, const machine::Machine& machine);
    [[nodiscard]] std::string name_at(std::uint32_t offset) const;
    [[nodiscard]] const btf_type* declared(std::string_view name, int kind);
    model::Type convert(const btf_type& raw);
    model::Type convert_members(const btf_type& raw);
    [[nodiscard]] model::Type convert_enum(const btf_type& raw) const;

    const machine::Machine& machine_;
    std::unique_ptr<btf, BtfDeleter> btf_;
    std::deque<model::Type> owned_;
    std::vector<const model::Type*> by_id_;
    std::vector<const btf_type*> sections_;
    std::multimap<std::string, const btf_type*, std::less<>> declarations_;
    const model::Type damaged_ = model::opaque_type("a damaged type");
    std::uint32_t depth_ = 0;
};

}  // namespace upc::types
