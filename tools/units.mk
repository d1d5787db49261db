# The files of a directory are compiled together, as one generated translation unit that includes
# them. Headers are then parsed, and templates instantiated, once for many files. The price is that
# a directory's private names must differ from each other, and that a file can lean on another's
# includes, which `make lint` catches.

# GCC takes an included .cpp file for a header, and warns of its anonymous namespace.
UNIT_FLAGS := -Wno-unknown-warning-option -Wno-subobject-linkage

sources_of = $(filter-out src/cli/main.cpp,$(sort $(wildcard $(1:%=%/*.cpp))))
units_of = $(1:%=$(BUILD)/%/all.unit.cpp)

ifdef SEPARATE
objects_of = $(patsubst %,$(BUILD)/%.o,$(call sources_of,$(1)))
else
objects_of = $(patsubst %.cpp,%.o,$(call units_of,$(1)))
endif

# Rewritten only when its list of files has changed.
.PHONY: always
$(call units_of,$(MODULES) $(patsubst %/,%,$(wildcard tests/unit/*/))): \
        $(BUILD)/%/all.unit.cpp: always
	@mkdir -p $(@D)
	@printf '#include "%s"\n' $(call sources_of,$*) > $@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi
