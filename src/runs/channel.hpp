// Messages over a Unix socket. Nothing here blocks: what the socket has no room for waits here.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/base/file.hpp"

namespace upc::runs {

class Channel {
public:
    // Many channels may be sending the same one.
    using SharedBytes = std::shared_ptr<const std::string>;

    explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

    // -1 once it is closed.
    [[nodiscard]] int descriptor() const { return socket_.get(); }
    // Whether either end has closed it. Messages that came before can still be taken.
    [[nodiscard]] bool is_closed() const { return !socket_; }
    void close() { socket_.close(); }

    // Up to two, which go with the next message. They must stay open until it has been sent.
    void attach(std::vector<int> descriptors) { attached_ = std::move(descriptors); }
    void queue(SharedBytes message);
    // Sends as much as the socket takes.
    void flush();
    [[nodiscard]] std::size_t backlog_bytes() const { return backlog_bytes_; }

    // Reads what has come, up to a few megabytes. Gives whether there was anything.
    bool receive();
    // The next whole message. It is valid until the next receive().
    std::optional<std::string_view> take();
    std::vector<Descriptor> take_descriptors() { return std::exchange(received_, {}); }

private:
    bool receive_some();

    Descriptor socket_;
    std::vector<int> attached_;
    std::deque<SharedBytes> outbox_;
    std::size_t sent_bytes_ = 0;  // of the first of those, with its length
    std::size_t backlog_bytes_ = 0;
    std::string inbox_;
    std::size_t taken_bytes_ = 0;
    std::vector<Descriptor> received_;
};

}  // namespace upc::runs
