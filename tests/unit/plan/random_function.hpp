// Random machine code with its own interpreter, which shares nothing with the planner's decoder.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <random>
#include <vector>

#include "uprobe-count/model/fetch.hpp"

namespace upc::plan {

struct Processor {
    std::array<std::uint64_t, 18> registers{};  // by model::Register
    std::map<std::uint64_t, std::uint64_t> words;

    std::uint64_t& operator[](model::Register reg) {
        return registers.at(static_cast<std::size_t>(reg));
    }
    std::uint64_t& word_at(std::uint64_t address) {
        return words.try_emplace(address, address * 24).first->second;
    }
    std::uint64_t evaluate(const model::Fetch& fetch);
};

class RandomFunction {
public:
    explicit RandomFunction(std::uint32_t seed);

    [[nodiscard]] std::vector<std::uint8_t> bytes() const;
    model::Fetch random_fetch();
    // Makes one call, showing each instruction's offset and the state before it. A call that is
    // still looping after many steps is abandoned, and gives false.
    bool call(const std::function<void(std::size_t offset, Processor&)>& watch);

private:
    struct Operation {
        std::vector<std::uint8_t> bytes;
        std::function<void(Processor&)> effect;
        int jump_to = -1;    // an operation's index
        int condition = -1;  // of a conditional jump
        bool returns = false;
    };

    std::size_t below(std::size_t limit) { return random_() % limit; }
    model::Register random_register();
    Operation random_operation();
    void add_epilogue(bool has_frame);
    [[nodiscard]] std::vector<std::size_t> offsets() const;

    std::mt19937 random_;
    std::vector<Operation> operations_;
};

}  // namespace upc::plan
