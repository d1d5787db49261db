#include "uprobe-count/install/packing.hpp"

#include <gtest/gtest.h>

#include <cerrno>

#include "src/install/refusal.hpp"
#include "uprobe-count/tracefs/instance.hpp"
#include "uprobe-count/x86_64/x86_64.hpp"

namespace upc::install {
namespace {

using model::Site;

Site site_of(model::RowIndex row, Site::Kind kind, std::uint32_t size_bytes) {
    model::Fetch fetch = model::Fetch::of(x86_64::sp);
    fetch.size_bytes = size_bytes;
    return {.kind = kind, .fields = {fetch}, .actions = {{.row = row}}};
}

model::Plan sample_plan() {
    return {.rows = {{.name = "f", .definition = "f x"}, {.name = "g"}},
            .sites = {site_of(0, Site::Kind::emulated, 8), site_of(0, Site::Kind::returning, 8),
                      site_of(1, Site::Kind::stepped, 8), site_of(1, Site::Kind::stepped, 4)}};
}

TEST(Packing, SitesShareAnEventIfKindAndTypesAgree) {
    const auto events = pack(sample_plan(), {.first_tag = 10, .sites = {0, 1, 2, 3}}, "upc_set_a");
    ASSERT_EQ(events.size(), 3U);
    EXPECT_EQ(events[0].name, "set_a_10");
    ASSERT_EQ(events[0].sites.size(), 2U);
    EXPECT_EQ(events[0].sites[1].site, 2U);
    EXPECT_EQ(events[0].sites[1].tag, 12U);
}

TEST(Packing, ALaterGenerationHasNewTags) {
    const model::Part part = {.generations = {{.first_tag = 4, .sites = {0, 1, 2}}}};
    EXPECT_EQ(next_generation(part, {1}).first_tag, 7U);
}

TEST(Packing, SpellsADefinition) {
    Site site = site_of(0, Site::Kind::emulated, 8);
    site.offset = {0x1140};
    site.semaphore = {0x3010};
    EXPECT_EQ(define_site(x86_64::backend(), "g", "e", "/a:b", site, 7).text,
              R"(p:g/e /a:b:0x1140(0x3010) tag=\7:u32 f0=%sp:x64)");
}

TEST(Packing, KnowsWhichPathsTheKernelCanRead) {
    EXPECT_TRUE(is_expressible("/opt/a:b(1)%"));
    for (const char* path : {"/a b", "/a#b", "/a\nb", "/voil\xc3\xa0", "relative"}) {
        EXPECT_FALSE(is_expressible(path)) << path;
    }
}

TEST(Packing, AFilterAppliesToItsOwnSitesAlone) {
    model::Plan plan = sample_plan();
    const PackedEvent event = {.sites = {{0, 0}, {2, 2}, {3, 3}}};
    EXPECT_EQ(event_filter(plan, event), "");
    plan.sites[2].kernel_filter = plan.sites[3].kernel_filter = "f0 > 5";
    EXPECT_EQ(event_filter(plan, event), "(tag < 2 || tag > 3 || (f0 > 5))");
    plan.sites[0].kernel_filter = std::string(5000, 'x');
    EXPECT_EQ(event_filter(plan, event), "(tag < 2 || tag > 3 || (f0 > 5))");
}

TEST(Packing, RowsTakeTheirSitesWithThem) {
    const model::Plan plan = without_rows(sample_plan(), std::vector<model::RowIndex>{0});
    ASSERT_EQ(plan.sites.size(), 2U);
    EXPECT_EQ(plan.rows.at(plan.sites[0].actions.at(0).row).name, "g");
}

TEST(Refusal, TheKernelsCaretLandsInTheUsersText) {
    model::Plan plan = sample_plan();
    Site& site = plan.sites[0];
    site.fields.push_back({.base = model::Fetch::Base::verbatim,
                           .text = "+0(@ctx)",
                           .type = "s32",
                           .source = Span{"f n=+0(@ctx):s32", 4, 12},
                           .hints_if_refused = {"write ctx"}});
    const DefinitionLine line = define_site(x86_64::backend(), "g", "e", "/a", site, 0);
    const Diagnostic logged =
        explain_refused_definition(plan, site, line, EINVAL, {{"No symbols", line.text.find('@')}});
    EXPECT_EQ(logged.span->covered(), "@ctx)");
    EXPECT_EQ(logged.hints, std::vector<std::string>{"write ctx"});

    const Diagnostic unlogged = explain_refused_definition(plan, site, line, EINVAL, std::nullopt);
    EXPECT_EQ(unlogged.span->covered(), "+0(@ctx)");
}

TEST(Refusal, AnUnsupportedInstructionIsNamed) {
    model::Plan plan = sample_plan();
    plan.sites[0].label = "f+4";
    plan.sites[0].instruction = "hlt";
    const Diagnostic problem =
        explain_refused_site(plan, plan.sites[0], tracefs::unsupported_instruction);
    EXPECT_EQ(problem.message, "the kernel cannot probe the instruction at f+4: hlt");
    EXPECT_EQ(problem.span->covered(), "f x");
}

}  // namespace
}  // namespace upc::install
