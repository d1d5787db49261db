// In the stream, each message follows its length.
#include "channel.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "uprobe-count/base/bytes.hpp"

namespace upc::runs {
namespace {

constexpr std::size_t length_bytes = sizeof(std::uint64_t);
// Then the reader turns to its signals, however fast the other end writes.
constexpr int max_reads_in_a_row = 64;

struct alignas(cmsghdr) DescriptorSpace {
    std::array<char, CMSG_SPACE(2 * sizeof(int))> bytes{};
};

}  // namespace

void Channel::queue(SharedBytes message) {
    backlog_bytes_ += length_bytes + message->size();
    outbox_.push_back(std::move(message));
}

void Channel::flush() {
    while (socket_ && !outbox_.empty()) {
        const std::string& message = *outbox_.front();
        std::string length;
        append_binary<std::uint64_t>(length, message.size());
        const std::size_t of_length = std::min(sent_bytes_, length_bytes);
        const std::size_t of_message = sent_bytes_ - of_length;
        std::array<iovec, 2> pieces = {
            {{length.data() + of_length, length_bytes - of_length},
             {const_cast<char*>(message.data()) + of_message, message.size() - of_message}}};
        msghdr header = {.msg_iov = pieces.data(), .msg_iovlen = pieces.size()};
        DescriptorSpace space;
        if (const std::size_t size = attached_.size() * sizeof(int); size != 0) {
            header.msg_control = space.bytes.data();
            header.msg_controllen = CMSG_SPACE(size);
            cmsghdr* const rights = CMSG_FIRSTHDR(&header);
            *rights = {CMSG_LEN(size), SOL_SOCKET, SCM_RIGHTS};
            std::memcpy(CMSG_DATA(rights), attached_.data(), size);
        }
        const ssize_t sent = ::sendmsg(socket_.get(), &header, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent < 0) {
            // After EPIPE there may still be something to read, and receive() sees the end.
            if (errno != EAGAIN && errno != EINTR && errno != EPIPE) close();
            return;
        }
        attached_.clear();
        backlog_bytes_ -= sent;
        sent_bytes_ += sent;
        if (sent_bytes_ < length_bytes + message.size()) return;
        sent_bytes_ = 0;
        outbox_.pop_front();
    }
}

bool Channel::receive() {
    inbox_.erase(0, std::exchange(taken_bytes_, 0));
    int reads = 0;
    while (socket_ && reads < max_reads_in_a_row && receive_some()) ++reads;
    return reads != 0;
}

bool Channel::receive_some() {
    std::array<char, 65536> chunk;
    iovec piece = {chunk.data(), chunk.size()};
    DescriptorSpace space;
    msghdr header = {.msg_iov = &piece,
                     .msg_iovlen = 1,
                     .msg_control = space.bytes.data(),
                     .msg_controllen = space.bytes.size()};
    const ssize_t got = ::recvmsg(socket_.get(), &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (got <= 0) {
        if (got == 0 || (errno != EAGAIN && errno != EINTR)) close();
        return false;
    }
    inbox_.append(chunk.data(), got);
    const cmsghdr* const rights = CMSG_FIRSTHDR(&header);
    if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) return true;
    for (std::size_t at = 0; CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
        received_.emplace_back(load<int>(CMSG_DATA(rights) + at));
    }
    return true;
}

std::optional<std::string_view> Channel::take() {
    const std::string_view rest = std::string_view(inbox_).substr(taken_bytes_);
    if (rest.size() < length_bytes) return std::nullopt;
    const auto size = load<std::uint64_t>(bytes_of(rest).data());
    if (rest.size() - length_bytes < size) return std::nullopt;
    taken_bytes_ += length_bytes + size;
    return rest.substr(length_bytes, size);
}

}  // namespace upc::runs
