// Holds the decoder to llvm-objdump's reading of every instruction in Debian's arm64 libraries.
// ARM64_LIBRARIES names other files, as words for the shell.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "uprobe-count/arm64/arm64.hpp"
#include "uprobe-count/base/text.hpp"

namespace upc::arm64 {
namespace {

// A line of the listing, which has no aliases: "274e8: f9000414 \tstr\tx20, [x0, #0x8]".
struct Listed {
    explicit Listed(std::string_view line) {
        const std::vector<std::string_view> columns = split(line, '\t');
        char* rest = nullptr;
        address = std::strtoull(line.data(), &rest, 16);
        word = std::strtoul(rest + 1, nullptr, 16);
        name = trim(columns.at(1));
        if (columns.size() > 2) text = columns[2].substr(0, columns[2].find_first_of("</"));
        for (const std::string_view operand : split(text, ',')) {
            const std::size_t begin = operand.find_first_not_of(" [#");
            if (operand.find('[') < 2) base_index = operands.size();
            if (begin != operand.npos)
                operands.push_back(
                    operand.substr(begin, operand.find_last_not_of(" ]!\n") + 1 - begin));
        }
    }

    [[nodiscard]] bool is(std::initializer_list<std::string_view> names) const {
        return std::ranges::count(names, name) != 0;
    }
    [[nodiscard]] bool begins(std::initializer_list<std::string_view> starts) const {
        return std::ranges::any_of(starts, [&](auto start) { return name.starts_with(start); });
    }
    [[nodiscard]] std::optional<model::Register> reg(std::size_t index) const {
        const auto part =
            index < operands.size() ? backend().register_named(operands[index]) : std::nullopt;
        return part ? std::optional(part->reg) : std::nullopt;
    }
    [[nodiscard]] std::int64_t number(std::size_t index) const {
        if (index >= operands.size()) return 0;
        const std::string_view digits = operands[index].substr(operands[index].find('#') + 1);
        return static_cast<std::int64_t>(std::strtoull(std::string(digits).c_str(), nullptr, 0));
    }
    [[nodiscard]] bool is_post_indexed() const {
        return text.find("], ", text.rfind('[')) != text.npos && base_index;
    }

    std::uint64_t address = 0;
    std::uint32_t word = 0;
    std::string_view name;
    std::string_view text;
    std::vector<std::string_view> operands;
    std::optional<std::size_t> base_index;
};

using Flow = machine::Instruction::Flow;

Flow listed_flow(const Listed& one) {
    if (one.is({"bl"}) || one.begins({"blr"})) return Flow::call;
    if (one.is({"b", "br", "b.al", "b.nv"}) || one.begins({"bra"})) return Flow::jump;
    if (one.begins({"b.", "bc.", "cbz", "cbnz", "tbz", "tbnz"})) return Flow::conditional_jump;
    if (one.begins({"ret"})) return Flow::ret;
    return one.is({"brk", "udf", "hlt"}) ? Flow::stop : Flow::next;
}

std::vector<std::optional<model::Register>> listed_results(const Listed& one) {
    std::vector<std::optional<model::Register>> results;
    if (one.base_index && (one.is_post_indexed() || one.text.find('!') != one.text.npos))
        results.push_back(one.reg(*one.base_index));
    if (listed_flow(one) == Flow::call) return {lr};
    const bool is_atomic = one.begins({"swp", "ldadd", "ldclr", "ldeor", "ldset", "ldsm", "ldum"});
    const bool has_none =
        (one.begins({"st", "ccm", "msr", "prf", "sys"}) && !one.begins({"stx", "stlx"}));
    if (listed_flow(one) != Flow::next || has_none) return results;
    results.push_back(one.reg(is_atomic ? 1 : 0));
    if (one.begins({"ldp", "ldnp", "ldxp", "ldaxp", "casp"})) results.push_back(one.reg(1));
    return results;
}

bool has_listed_access(const Listed& one, const machine::MemoryOperand& memory) {
    const std::int64_t origin = one.is({"adr"}) ? static_cast<std::int64_t>(one.address) : 0;
    if (!one.base_index) return !memory.base && memory.displacement == origin + one.number(1);
    if (memory.base != one.reg(*one.base_index)) return false;
    if (memory.read != one.begins({"ld"}) || memory.written != one.begins({"st"})) return false;
    if (memory.indexed) return !memory.index || memory.index == one.reg(*one.base_index + 1);
    const std::map<char, unsigned> sizes = {{'b', 1}, {'h', 2}, {'w', 4}, {'s', 4},
                                            {'x', 8}, {'d', 8}, {'q', 16}};
    const char last = one.name.back();
    const char letter = last == 'b' || last == 'h' || last == 'w' ? last : one.operands[0][0];
    return memory.displacement == (one.is_post_indexed() ? 0 : one.number(*one.base_index + 1)) &&
           (one.begins({"prf"}) || memory.size_bytes == sizes.at(letter) * *one.base_index);
}

bool has_listed_assignment(const Listed& one, const machine::Assignment& made) {
    if (one.base_index) {
        return made.destination == one.reg(*one.base_index) && made.source == made.destination &&
               made.addend == one.number(*one.base_index + 1);
    }
    if (made.destination != one.reg(0)) return false;
    if (one.is({"orr"})) return made.source == one.reg(2) && made.addend == 0 && !one.reg(1);
    if (one.begins({"add", "sub"})) {
        const std::int64_t amount = one.number(2) << one.number(3);
        return made.source == one.reg(1) && made.addend == (one.begins({"add"}) ? amount : -amount);
    }
    std::uint64_t number = static_cast<std::uint64_t>(one.number(1)) << one.number(2);
    if (one.is({"movn"})) number = ~number;
    if (one.operands[0][0] == 'w') number &= UINT32_MAX;
    return !made.source && static_cast<std::uint64_t>(made.addend) == number;
}

bool is_probed_as_listed(const Listed& one, const machine::Instruction& decoded) {
    const bool is_simulated =
        one.is({"ret", "b", "bl", "br", "blr", "adr", "adrp"}) || one.begins({"b."}) ||
        // A test of the zero register has no register to record, and is left alone.
        (one.begins({"cbz", "cbnz", "tbz", "tbnz"}) && one.reg(0));
    const bool is_literal = one.is({"ldr", "ldrsw", "prfm"}) && !one.base_index;
    const bool is_barred =
        is_literal || one.begins({"ldx", "ldax", "stx", "stlx", "casp", "svc", "brk", "msr", "reta",
                                  "bra", "blra", "bc.", "cpyf"});
    return is_simulated == (decoded.probing == machine::Probing::emulated) &&
           !(is_barred && decoded.may_be_probed());
}

// What we get wrong, or nothing.
std::string_view fault_in(const Listed& one, const machine::Instruction& decoded) {
    if (decoded.flow != listed_flow(one)) return "flow";
    const bool is_direct =
        (decoded.is_jump() || decoded.flow == Flow::call) && !one.begins({"br", "blr"});
    if (is_direct != decoded.target.has_value()) return "target";
    if (is_direct && decoded.target->value != std::uint64_t(one.number(one.operands.size() - 1)))
        return "target";
    if (!is_probed_as_listed(one, decoded)) return "probing";
    const auto results = listed_results(one);
    for (const std::optional<model::Register> result : results) {
        if (result && !decoded.written.contains(*result)) return "a result is missed";
    }
    if (decoded.writes_unnamed_memory) return {};
    if (one.base_index.has_value() && !decoded.memory) return "an access is missed";
    if (decoded.memory && !has_listed_access(one, *decoded.memory)) return "access";
    for (unsigned number = 0;
         number < 32 && !one.is({"hint"}) && !one.begins({"pac", "aut", "xpac"}); ++number) {
        if (decoded.written.contains(x(number)) && std::ranges::count(results, x(number)) == 0)
            return "a result too many";
    }
    for (const machine::Assignment& made : decoded.assignments()) {
        if (!has_listed_assignment(one, made)) return "assignment";
    }
    return {};
}

TEST(Decoder, AgreesWithLlvmObjdump) {
    const char* const named = std::getenv("ARM64_LIBRARIES");
    const std::string command = fmt::format(
        "$(command -v llvm-objdump-16 || echo llvm-objdump) -d --mattr=+all -M no-aliases {} |"
        " awk '$1 ~ /:$/ && length($2) == 8 && $3 !~ /^[.<]/ && !seen[$2]++'",
        named != nullptr ? named
                         : "$(for name in c.so.6 m.so.6 gcc_s.so.1 stdc++.so.6; do "
                           "aarch64-linux-gnu-g++ -print-file-name=lib$name; done)");
    const std::unique_ptr<FILE, int (*)(FILE*)> listing(::popen(command.c_str(), "r"), &::pclose);
    std::map<std::string, std::string> faults;  // an example of each kind
    std::size_t words = 0;
    std::size_t opaque = 0;
    for (std::array<char, 4096> line{};
         std::fgets(line.data(), line.size(), listing.get()) != nullptr;) {
        if (split(line.data(), '\t').size() < 2) continue;  // the rest of a long name
        const Listed one(line.data());
        std::string bytes;
        append_binary(bytes, one.word);
        const auto decoded = backend().decode(bytes_of(bytes), {one.address});
        const std::string_view fault = decoded ? fault_in(one, *decoded) : "not decoded";
        if (!fault.empty()) faults.try_emplace(fmt::format("{}: {}", one.name, fault), line.data());
        ++words;
        opaque += decoded && decoded->mnemonic == 0 ? 1 : 0;
    }
    for (const auto& [kind, example] : faults) ADD_FAILURE() << kind << ", as in" << example;
    EXPECT_GT(words, 100'000U);
    EXPECT_LT(opaque, words / 50);
    if (named != nullptr)
        std::cout << words << " distinct words, " << opaque << " of them opaque\n";
}

}  // namespace
}  // namespace upc::arm64
