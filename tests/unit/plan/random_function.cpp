#include "random_function.hpp"

#include <cstring>

#include "uprobe-count/x86_64/x86_64.hpp"

namespace upc::plan {
namespace {

using model::Register;

std::uint8_t encoding_of(Register reg) {
    constexpr std::array<std::uint8_t, 8> encodings = {0, 2, 1, 3, 6, 7, 5, 4};
    return encodings.at(static_cast<std::size_t>(reg));
}

std::uint8_t modrm(unsigned mode, Register reg, Register other) {
    return mode << 6U | encoding_of(reg) << 3U | encoding_of(other);
}

// The generator uses only jb, jae, je and jne.
bool is_taken(int condition, std::uint64_t flags) {
    const bool is_set = (flags & (condition < 4 ? 0x01U : 0x40U)) != 0;
    return is_set == (condition % 2 == 0);
}

}  // namespace

std::uint64_t Processor::evaluate(const model::Fetch& fetch) {
    std::uint64_t value = fetch.base == model::Fetch::Base::reg ? (*this)[fetch.reg] : fetch.number;
    for (const std::int32_t offset : fetch.offsets) value = word_at(value + offset);
    return value;
}

RandomFunction::RandomFunction(std::uint32_t seed) : random_(seed) {
    const bool has_frame = below(2) == 0;
    std::vector<int> labels;
    for (std::size_t i = below(3); i > 0; --i) {
        if (!has_frame) labels.push_back(static_cast<int>(operations_.size()));
        operations_.push_back(random_operation());
    }
    if (has_frame) {
        if (below(2) == 0) {
            operations_.push_back(
                {{0x48, 0x83, 0xec, 8}, [](Processor& m) { m[x86_64::sp] -= 8; }});
        } else {
            operations_.push_back(
                {{0x53}, [](Processor& m) { m.word_at(m[x86_64::sp] -= 8) = m[x86_64::bx]; }});
        }
    }
    std::vector<std::size_t> jumps;
    for (std::size_t i = 1 + below(20); i > 0; --i) {
        labels.push_back(static_cast<int>(operations_.size()));
        const std::size_t choice = below(12);
        if (choice <= 2) jumps.push_back(operations_.size());
        if (choice < 2) {
            const int condition = 2 + static_cast<int>(below(4));
            operations_.push_back(
                {.bytes = {0x0f, static_cast<std::uint8_t>(0x80 + condition), 0, 0, 0, 0},
                 .condition = condition});
        } else if (choice == 2) {
            operations_.push_back({{0xe9, 0, 0, 0, 0}});
        } else if (choice == 3) {
            add_epilogue(has_frame);
        } else {
            operations_.push_back(random_operation());
        }
    }
    labels.push_back(static_cast<int>(operations_.size()));
    add_epilogue(has_frame);
    for (const std::size_t jump : jumps) operations_[jump].jump_to = labels[below(labels.size())];
}

void RandomFunction::add_epilogue(bool has_frame) {
    if (has_frame) {
        operations_.push_back({{0x5b}, [](Processor& m) {
                                   m[x86_64::bx] = m.word_at(m[x86_64::sp]);
                                   m[x86_64::sp] += 8;
                               }});
    }
    operations_.push_back({.bytes = {0xc3}, .returns = true});
}

Register RandomFunction::random_register() {
    return static_cast<Register>(below(static_cast<std::size_t>(x86_64::bp)));
}

RandomFunction::Operation RandomFunction::random_operation() {
    const Register a = random_register();
    const Register b = random_register();
    switch (below(11)) {
    case 0: return {{0x48, 0x89, modrm(3, b, a)}, [=](Processor& m) { m[a] = m[b]; }};
    case 1: return {{0x89, modrm(3, b, a)}, [=](Processor& m) { m[a] = m[b] & 0xfffffff8U; }};
    case 2: return {{0x48, 0x83, modrm(3, x86_64::ax, a), 16}, [=](Processor& m) { m[a] += 16; }};
    case 3: return {{0x31, modrm(3, a, a)}, [=](Processor& m) { m[a] = 0; }};
    case 4:
        return {{0x48, 0x89, modrm(1, b, a), 8}, [=](Processor& m) { m.word_at(m[a] + 8) = m[b]; }};
    case 5:
        return {{0x48, 0x8b, modrm(1, a, b), 8}, [=](Processor& m) { m[a] = m.word_at(m[b] + 8); }};
    case 6:
        return {{0xf0, 0x48, 0x83, modrm(0, x86_64::ax, a), 8},
                [=](Processor& m) { m.word_at(m[a]) += 8; }};
    case 7: return {{0xc5, 0xf8, 0x77}};
    case 8: return {{0xf3, 0x0f, 0x1e, 0xfa}};
    case 9: return {{0x48, 0x8d, modrm(1, a, b), 24}, [=](Processor& m) { m[a] = m[b] + 24; }};
    default:
        return {{0xe8, 0, 0, 1, 0}, [](Processor& m) {
                    m[x86_64::ax] += 40;
                    m.word_at(m[x86_64::di]) += 16;
                }};
    }
}

model::Fetch RandomFunction::random_fetch() {
    std::vector<std::int32_t> offsets;
    for (std::size_t i = below(3); i > 0; --i)
        offsets.push_back(static_cast<std::int32_t>(below(2) * 8));
    return model::Fetch::of(random_register(), offsets);
}

std::vector<std::size_t> RandomFunction::offsets() const {
    std::vector<std::size_t> starts = {0};
    for (const Operation& operation : operations_)
        starts.push_back(starts.back() + operation.bytes.size());
    return starts;
}

std::vector<std::uint8_t> RandomFunction::bytes() const {
    const std::vector<std::size_t> starts = offsets();
    std::vector<std::uint8_t> code;
    for (const Operation& operation : operations_) {
        code.insert(code.end(), operation.bytes.begin(), operation.bytes.end());
        if (operation.jump_to < 0) continue;
        const auto displacement =
            static_cast<std::int32_t>(starts[operation.jump_to] - code.size());
        std::memcpy(&code[code.size() - 4], &displacement, 4);
    }
    return code;
}

bool RandomFunction::call(const std::function<void(std::size_t, Processor&)>& watch) {
    const std::vector<std::size_t> starts = offsets();
    Processor machine;
    // Few distinct values, so that pointers often alias.
    for (std::uint64_t& value : machine.registers) value = 0x1000 + below(3) * 8;
    machine[x86_64::sp] = 0x7000'0000'0000;
    std::size_t index = 0;
    for (int step = 0; step < 200; ++step) {
        const Operation& operation = operations_[index];
        machine[x86_64::flags] = random_() & 0x41U;
        watch(starts[index], machine);
        if (operation.returns) return true;
        if (operation.effect) operation.effect(machine);
        const bool jumps =
            operation.jump_to >= 0 &&
            (operation.condition < 0 || is_taken(operation.condition, machine[x86_64::flags]));
        index = jumps ? operation.jump_to : index + 1;
    }
    return false;
}

}  // namespace upc::plan
