# The files of a directory are compiled together, as a few generated translation units that include
# them. Headers are then parsed, and templates instantiated, once for many files. The price is that
# a directory's private names must differ from each other.

# Larger units repeat less work, and share it out worse among processors.
FILES_IN_UNIT := 16

# GCC takes an included .cpp file for a header, and warns of its anonymous namespace.
UNIT_FLAGS := -Wno-unknown-warning-option -Wno-subobject-linkage

sources_of = $(filter-out src/cli/main.cpp,$(sort $(wildcard $(1:%=%/*.cpp))))

# A unit is named after its first file. $(call define_units,FILES) makes the rules for one directory.
unit_from = $(patsubst %.cpp,$(BUILD)/%.unit.cpp,$(firstword $(1)))
head = $(wordlist 1,$(FILES_IN_UNIT),$(1))
tail = $(filter-out $(call head,$(1)),$(1))
define_units = $(if $(1),$(eval $(call unit_from,$(1)): MEMBERS := $(call head,$(1))) \
    $(call unit_from,$(1)) $(call define_units,$(call tail,$(1))))

UNITS := $(foreach directory,$(MODULES) $(wildcard tests/unit/*/),\
    $(call define_units,$(call sources_of,$(directory:%/=%))))
units_of = $(foreach directory,$(1),$(filter $(BUILD)/$(directory)/%,$(UNITS)))

ifdef SEPARATE
objects_of = $(patsubst %,$(BUILD)/%.o,$(call sources_of,$(1)))
else
objects_of = $(patsubst %.cpp,%.o,$(call units_of,$(1)))
endif

# Rewritten only when its list of files has changed.
.PHONY: always
$(UNITS): always
	@mkdir -p $(@D)
	@printf '#include "%s"\n' $(MEMBERS) > $@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi
