#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "uprobe-count/process/child.hpp"
#include "uprobe-count/process/semaphores.hpp"
#include "uprobe-count/tracefs/instance.hpp"

namespace upc::runs {

// For a command in a pid namespace, whose marker has not been found.
Diagnostic unknown_command_id();

// What a run traces: a command that it starts, or processes that were there before.
class Tracees {
public:
    struct Root {
        std::int32_t id = 0;   // as the kernel's records have it
        std::int32_t pid = 0;  // in this process's namespace
    };

    // Gives the id that the kernel's records have for a waiting command. It is told that id, unless
    // the command is in a pid namespace and has written a marker instead.
    using Identify = std::function<Result<std::int32_t>(std::optional<std::int32_t> id)>;

    static Result<Tracees> spawn(process::Launch launch, const tracefs::Instance& instance,
                                 const process::HeldSignals& signals, const std::string& marker,
                                 const Identify& identify);
    // For an instance that nobody reads yet. It is not yet limited to the command.
    static Result<Tracees> spawn(process::Launch launch, const tracefs::Instance& instance,
                                 const process::HeldSignals& signals);
    // Limits the instance to the processes and to what they start, and with `with_children` to what
    // they have started. The pid filter lets `other_ids` through too.
    static Result<Tracees> attach(std::span<const std::int32_t> pids, bool with_children,
                                  std::span<const std::int32_t> other_ids,
                                  const tracefs::Instance& instance);

    [[nodiscard]] std::span<const Root> roots() const { return roots_; }
    // Descendants that were there before the attachment, and are not part of it.
    [[nodiscard]] std::span<const std::int32_t> left_out() const { return left_out_; }
    [[nodiscard]] bool is_command() const { return child_.has_value(); }

    // Lets a command go, and raises `semaphores` as it loads them. Gives whether it could do that.
    // `meanwhile` is as for Child::await_exec().
    Result<bool> start(std::span<const process::ShadowedSemaphore> semaphores,
                       const std::function<void()>& meanwhile);
    // Passes the waiting signals of a signalfd on to a command. Gives whether they end the tracing.
    bool take_signals(const Descriptor& signals);
    // The last of those that asked to stop, once.
    std::optional<int> take_stop_signal() { return std::exchange(stop_signal_, std::nullopt); }
    void send_to_command(int signal) const;
    bool has_ended();
    // A command's, once it has ended.
    std::optional<int> status() { return child_ ? child_->status() : std::nullopt; }
    [[nodiscard]] std::optional<int> fatal_signal() const {
        return child_ ? child_->fatal_signal() : std::nullopt;
    }
    // Waits for a command and gives its status. 0 for an attachment.
    int await_status(const Descriptor& signals);

private:
    std::optional<process::Child> child_;
    std::vector<Root> roots_;
    std::vector<std::int32_t> left_out_;
    std::optional<int> stop_signal_;
};

}  // namespace upc::runs
