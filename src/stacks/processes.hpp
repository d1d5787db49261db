#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>

#include "address_space.hpp"
#include "uprobe-count/pairing/call.hpp"
#include "uprobe-count/recording/events.hpp"

namespace upc::stacks {

struct Process {
    // What the records of one probed binary have shown of the process's layout.
    struct Learned {
        std::optional<std::uint64_t> bias;
        std::vector<std::optional<std::uint64_t>> landmark_biases;
        bool has_program = false;
    };

    AddressSpace space;
    std::string program;  // as exec was given it; empty if that was not seen
    std::unordered_map<std::uint32_t, Learned> binaries;
    // By frame address, the return addresses that trampolines stand in for.
    std::unordered_map<std::uint64_t, std::uint64_t> hidden_returns;
};

// Keeps each process's layout up to date, from the kernel's events and from probes' records.
class Processes {
public:
    Processes(const model::Part& part, CodeFiles& files, const SeenMappings& seen)
        : part_(part), files_(files), seen_(seen) {}

    [[nodiscard]] bool sees_mmap() const;
    void on_kernel_event(const recording::EventRecord& record, std::int32_t process);
    void forget_hidden_returns();

    // It lasts until the next call of a member.
    Process& get(std::int32_t process);
    // Null if it is not known.
    Process* find(std::int32_t process);
    // From the record of an entry or a hit.
    void learn(Process& process, const pairing::SiteRecord& record, const pairing::Thread& thread,
               std::uint64_t time_ns);

private:
    // What a thread has opened, and what it has asked mmap for.
    struct Loading {
        std::string opened;
        std::optional<model::Mapping> asked;  // `end` is the length, until mmap returns
    };

    void on_fork(std::int32_t parent, std::int32_t child);
    void on_mmap_result(std::int32_t tid, std::int32_t process, std::uint64_t address);
    bool place_program(Process& process, const std::string& name, Bytes link_map, Bytes dynamic,
                       std::uint64_t time_ns);

    const model::Part& part_;
    CodeFiles& files_;
    const SeenMappings& seen_;
    std::unordered_map<std::int32_t, Process> processes_;
    std::unordered_map<std::int32_t, Loading> loading_;  // by thread
};

}  // namespace upc::stacks
