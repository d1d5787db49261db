#include "src/values/object.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "sample_types.hpp"
#include "src/values/typed_fetch.hpp"

namespace upc::values {
namespace {

using model::Term;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Refining : public ::testing::Test {
protected:
    SampleTypes& types() { return types_; }

    // The argument begins with `n`, which has this type and location.
    Result<Object> refined(const std::string& argument, const model::Type& type,
                           model::Location location) {
        TRY_ASSIGN(const auto parsed, spec::parse_arguments(Span{argument, 0, argument.size()}));
        return refine({"n", &type, std::move(location)}, parsed.at(0).path, parsed.at(0).cast,
                      types_.store());
    }

    // `n` is a pointer to a node, in a register.
    Result<Object> refined(const std::string& argument) {
        return refined(argument, types_.node_pointer(), model::as_value(some_register()));
    }

    std::string refusal_of(const std::string& argument) {
        const Result<Object> object = refined(argument);
        return object ? "" : render(object.error(), Severity::error, false);
    }

private:
    SampleTypes types_;
};

TEST_F(Refining, EachPointerOnTheWayIsKeptForChecking) {
    const Object object = *refined("n->next.next->id");
    const Term second = Term::load(some_register().plus(8));
    EXPECT_EQ(object.name, "n->next->next->id");
    EXPECT_EQ(model::address_of(object.location), Term::load(second.plus(8)));
    ASSERT_EQ(object.followed.size(), 3U);
    EXPECT_EQ(object.followed[1].name, "n->next");
    EXPECT_EQ(object.followed[1].term, second);
}

TEST_F(Refining, AnIndexStepsByTheSizeOfTheElement) {
    EXPECT_EQ(model::address_of(refined("n[2].sizes[3]")->location),
              some_register().plus(64 + 24 + 6));
    EXPECT_EQ(model::address_of(refined("n[-1]")->location), some_register().plus(-32));
}

TEST_F(Refining, AMistakeIsNamed) {
    EXPECT_THAT(refusal_of("n->sizes[4]"), HasSubstr("'n->sizes' has only the elements 0 to 3"));
    EXPECT_THAT(refusal_of("n->nxet"), HasSubstr("did you mean 'next'"));
    EXPECT_THAT(refusal_of("n->id[0]"), HasSubstr("neither an array nor a pointer"));
    EXPECT_THAT(refusal_of("n->id:string"), HasSubstr("cannot be read as a string"));
}

TEST_F(Refining, AStructInPiecesLosesOnlyItsMissingMembers) {
    model::Location location;
    model::append(location, model::as_value(some_register()), 0, 32);
    EXPECT_FALSE(refined("n", types().node(), location)->gap());
    EXPECT_FALSE(refined("n.id", types().node(), location)->gap());
    EXPECT_EQ(refined("n.next->id", types().node(), location)->gap().value().reason(),
              "optimised out");
}

TEST_F(Refining, AMemberOfAVirtualBaseHasNoFixedOffset) {
    const model::Type& derived = types().record(
        "Derived", 40, {{.type = &types().node(), .is_base = true, .is_virtual_base = true}});
    const Object object = *refined("n.id", derived, model::in_memory(some_register()));
    EXPECT_THAT(object.gap().value().reason(), HasSubstr("in the virtual base struct node"));
}

TEST_F(Refining, AnOwnMemberHidesAnInheritedOne) {
    const model::Type& derived =
        types().record("Derived", 48,
                       {{.type = &types().node(), .offset_bits = 64, .is_base = true},
                        {"id", &types().store().integer(8, true), 320}});
    const model::Location location = model::in_memory(some_register());
    EXPECT_EQ(model::address_of(refined("n.id", derived, location)->location),
              some_register().plus(40));
    EXPECT_EQ(model::address_of(refined("n.next", derived, location)->location),
              some_register().plus(16));
}

TEST_F(Refining, AWiderCastExtendsTheNumberAndReadsNothingBesideIt) {
    const Object object = *refined("n:s64", types().store().integer(1, true),
                                   model::as_value(Term::constant(0x12fe)));
    EXPECT_EQ(model::read_bits(object.location, 0, 64), Term::constant(-2));
}

TEST_F(Refining, ATypedFetchIsOneFieldOfTheKernels) {
    const model::Fetch level = *typed_fetch(*refined("n->next->level"), false);
    EXPECT_EQ(level.type, "b5@3/8");
    EXPECT_THAT(level.offsets, ElementsAre(8, 4));
    EXPECT_EQ(typed_fetch(*refined("n->sizes"), false)->type, "s16[4]");
    EXPECT_THAT(typed_fetch(*refined("n->name"), true)->offsets, ElementsAre(16, 0));
    EXPECT_FALSE(typed_fetch(*refined("*n"), false));
}

}  // namespace
}  // namespace upc::values
