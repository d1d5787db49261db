// `report --annotate`: the source of the probed functions, with each row beside its line.
#include <algorithm>
#include <map>

#include "binary_options.hpp"
#include "discovery.hpp"
#include "terminal.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/install/probed_file.hpp"
#include "uprobe-count/output/annotation.hpp"
#include "uprobe-count/statistics/aggregator.hpp"
#include "view_commands.hpp"

namespace upc::cli {
namespace {

// Somewhere in the code of a row's function.
struct RowAnchor {
    model::ProbedBinary binary;
    model::LinkAddress address;
    bool is_function = false;  // the row stands beside the function's name
};

class AnchorFinder final : public pairing::CallSink {
public:
    Result<> begin_part(const pairing::PartState& state) override {
        state_ = &state;
        return {};
    }
    void on_call(const pairing::Call& /*call*/) override {}
    [[nodiscard]] bool finished() const override { return true; }

    void end_part() override {
        const model::Plan& plan = state_->part->plan;
        std::map<model::RowIndex, model::LinkAddress> addresses;
        for (const model::Site& site : plan.sites) {
            for (const model::Action& action : site.actions) {
                if (action.kind != model::Action::Kind::enter &&
                    action.kind != model::Action::Kind::hit)
                    continue;
                addresses.try_emplace(action.row,
                                      action.function.value != 0 ? action.function : site.address);
            }
        }
        for (model::RowIndex index = 0; index < plan.rows.size(); ++index) {
            const model::Row& row = plan.rows[index];
            const auto address =
                addresses.find(row.call ? row.call->pointer_row.value_or(index) : index);
            if (address == addresses.end()) continue;
            anchors.try_emplace(state_->identities[index], plan.binaries[row.binary],
                                address->second,
                                row.location.empty() && row.kind == model::Row::Kind::function);
        }
    }

    std::map<pairing::RowIdentity, RowAnchor> anchors;

private:
    const pairing::PartState* state_ = nullptr;
};

class Annotator {
public:
    explicit Annotator(resolve::OpenOptions options) : options_(std::move(options)) {}

    // Fails with the reason why the row has no line.
    Result<> add(const statistics::ReportRow& row, const RowAnchor& anchor) {
        TRY_ASSIGN(resolve::Binary* const binary, open(anchor.binary));
        const auto [listed, is_new] = listings_.try_emplace({binary, anchor.address});
        if (is_new) listed->second = resolve::list_functions_at(*binary, anchor.address);
        for (const resolve::SourceListing& listing : listed->second) {
            const auto line = std::ranges::find_if(listing.lines, [&](const auto& one) {
                return anchor.is_function ||
                       row.location == fmt::format("{}:{}", file_name_of(listing.file), one.line);
            });
            if (line == listing.lines.end()) continue;
            function_for(listing).lines[line - listing.lines.begin()].rows.push_back(&row);
            return {};
        }
        return error("the debug information has no line for some rows");
    }

    std::vector<Diagnostic> take_warnings() {
        std::vector<Diagnostic> warnings;
        for (const auto& [path, binary] : binaries_) {
            if (binary) std::ranges::move((*binary)->take_warnings(), std::back_inserter(warnings));
        }
        return warnings;
    }

    std::vector<output::AnnotatedFunction> functions;

private:
    [[nodiscard]] Result<std::unique_ptr<resolve::Binary>> open_unchanged(
        const model::ProbedBinary& probed) const {
        TRY_ASSIGN(std::unique_ptr<resolve::Binary> binary,
                   resolve::Binary::open(probed.path, options_));
        const bool is_same =
            probed.build_id.empty()
                ? install::FileChecker(probed, probed.path).fate() == install::FileFate::intact
                : binary->file().build_id() == probed.build_id;
        if (!is_same) {
            return error("{} is no longer the file that was recorded", probed.path)
                .hint("record again");
        }
        if (binary->debug() == nullptr) return binary->missing_debug_info();
        return binary;
    }

    Result<resolve::Binary*> open(const model::ProbedBinary& probed) {
        const std::pair key{probed.path, probed.build_id};
        auto known = binaries_.find(key);
        if (known == binaries_.end()) known = binaries_.emplace(key, open_unchanged(probed)).first;
        if (!known->second) return known->second.take_error();
        return known->second->get();
    }

    // A function's clones have one listing between them.
    output::AnnotatedFunction& function_for(const resolve::SourceListing& listing) {
        const auto [place, is_new] = places_.try_emplace(
            {listing.file, listing.lines.front().line, listing.lines.size()}, functions.size());
        if (!is_new) return functions[place->second];
        output::AnnotatedFunction& function =
            functions.emplace_back(output::AnnotatedFunction{listing.name, listing.file});
        for (const resolve::ListedLine& line : listing.lines) {
            function.lines.push_back({line.line, expand_tabs(line.text)});
        }
        return function;
    }

    resolve::OpenOptions options_;
    std::map<std::pair<std::string, std::string>, Result<std::unique_ptr<resolve::Binary>>>
        binaries_;
    std::map<std::pair<resolve::Binary*, model::LinkAddress>, std::vector<resolve::SourceListing>>
        listings_;
    std::map<std::tuple<std::string, std::uint32_t, std::size_t>, std::size_t> places_;
};

}  // namespace

Result<int> report_as_source(const CallSource& source, const ReportRequest& request,
                             const BinaryOptions& files) {
    const statistics::Query& query = request.query;
    if (request.style.format >= output::Format::csv || query.intervals || query.tree ||
        query.histograms || query.slowest != 0 || !query.by.empty() || !query.sums.empty() ||
        !request.style.fields.empty()) {
        return error("--annotate has its own layout, in text or JSON")
            .hint("choose calls with --where, and leave out the options that shape a table")
            .usage();
    }
    statistics::Aggregator aggregator(query);
    AnchorFinder finder;
    TRY(source.read({&aggregator, &finder}));
    const statistics::Report report = aggregator.report();

    Annotator annotator(files.open_options());
    std::map<std::string, Diagnostic> problems;
    for (const statistics::ReportRow* row : output::ordered_rows(report, request.style)) {
        const auto anchor = finder.anchors.find(row->identity);
        if (anchor == finder.anchors.end() || !(row->was_called() || request.style.all_rows))
            continue;
        if (const Result<> added = annotator.add(*row, anchor->second); !added) {
            problems.try_emplace(added.error().message, added.error());
        }
    }
    if (annotator.functions.empty() && !problems.empty()) return problems.begin()->second;
    print(stdout, output::annotation(annotator.functions, report, request.style));
    for (const auto& [message, problem] : problems) print_warning(problem);
    print_warnings(annotator.take_warnings());
    return 0;
}

}  // namespace upc::cli
