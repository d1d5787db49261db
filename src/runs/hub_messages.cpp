#include "hub_messages.hpp"

#include "uprobe-count/base/bytes.hpp"

namespace upc::runs {

MessageWriter& MessageWriter::number(std::uint64_t value) {
    append_binary(bytes_, value);
    return *this;
}

MessageWriter& MessageWriter::text(std::string_view value) {
    number(value.size()).bytes_ += value;
    return *this;
}

MessageWriter& MessageWriter::texts(std::span<const std::string> values) {
    number(values.size());
    for (const std::string& value : values) text(value);
    return *this;
}

MessageWriter& MessageWriter::diagnostics(std::span<const Diagnostic> values) {
    number(values.size());
    for (const Diagnostic& value : values) {
        text(value.message).texts(value.notes).texts(value.hints);
        number(value.error_number).number(value.wrong_usage).number(value.span.has_value());
        if (!value.span) continue;
        text(value.span->text).number(value.span->begin).number(value.span->end);
        text(value.span->origin);
    }
    return *this;
}

Channel::SharedBytes MessageWriter::done() {
    return std::make_shared<const std::string>(std::move(bytes_));
}

MessageReader::MessageReader(std::string_view bytes)
    : kind_(bytes.empty() ? MessageKind::failure : static_cast<MessageKind>(bytes.front())),
      rest_(bytes.substr(bytes.empty() ? 0 : 1)) {}

std::uint64_t MessageReader::number() {
    const std::string_view field = rest_.substr(0, sizeof(std::uint64_t));
    rest_.remove_prefix(field.size());
    return load_unsigned(bytes_of(field));
}

std::string_view MessageReader::text() {
    const std::uint64_t size = number();
    const std::string_view field = rest_.substr(0, size);
    rest_.remove_prefix(field.size());
    return field;
}

std::vector<std::string> MessageReader::texts() {
    std::vector<std::string> values;
    for (std::uint64_t left = number(); left > 0 && !rest_.empty(); --left) {
        values.emplace_back(text());
    }
    return values;
}

std::vector<Diagnostic> MessageReader::diagnostics() {
    std::vector<Diagnostic> values;
    for (std::uint64_t left = number(); left > 0 && !rest_.empty(); --left) {
        Diagnostic& value = values.emplace_back();
        value.message = text();
        value.notes = texts();
        value.hints = texts();
        value.error_number = static_cast<int>(number());
        value.wrong_usage = number() != 0;
        if (number() == 0) continue;
        value.span = Span{std::string(text()), number(), number(), std::string(text())};
    }
    return values;
}

}  // namespace upc::runs
