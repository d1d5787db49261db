# Local settings (CXX, OPTIMIZE, ...) may go into config.mk, which git ignores.
-include config.mk

VERSION := 0.1.0
BUILD ?= build
OPTIMIZE ?= -O2
WARNINGS := -Wall -Wextra -Wno-missing-field-initializers $(if $(WERROR),-Werror)

PKG_CONFIG_MODULES := libtracefs libtraceevent libelf libdw fmt libbpf liblzma
LIBRARY_INCLUDES := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PKG_CONFIG_MODULES)))
LIBRARIES := $(shell pkg-config --libs $(PKG_CONFIG_MODULES)) -lZydis -liberty -pthread

ALL_CPPFLAGS = -Iinclude $(LIBRARY_INCLUDES) -DUPROBE_COUNT_VERSION='"$(VERSION)"' $(CPPFLAGS)
ALL_CXXFLAGS = -std=c++20 $(OPTIMIZE) $(WARNINGS) $(CXXFLAGS)

objects_of = $(patsubst %,$(BUILD)/%.o,$(1))
MAIN := $(call objects_of,src/cli/main.cpp)
OBJECTS := $(filter-out $(MAIN),$(call objects_of,$(wildcard src/*/*.cpp src/*/*.c)))
UNIT_MODULES := $(notdir $(wildcard tests/unit/*))
PRECOMPILED := $(BUILD)/precompiled.hpp

ifeq ($(filter -j%,$(MAKEFLAGS)),)
MAKEFLAGS += -j$(shell nproc)
endif

.PHONY: all clean
all: $(BUILD)/uprobe-count

$(PRECOMPILED).gch: src/precompiled.hpp
	@mkdir -p $(@D)
	@cp $< $(PRECOMPILED)
	$(CXX) $(ALL_CPPFLAGS) $(ALL_CXXFLAGS) -x c++-header $< -o $@

$(BUILD)/%.cpp.o: %.cpp $(PRECOMPILED).gch
	@mkdir -p $(@D)
	@echo "  CXX  $<"
	@$(CXX) $(ALL_CPPFLAGS) $(ALL_CXXFLAGS) -include $(PRECOMPILED) -MMD -MP -c $< -o $@

$(BUILD)/%.c.o: %.c
	@mkdir -p $(@D)
	@echo "  CC   $<"
	@$(CC) $(ALL_CPPFLAGS) $(OPTIMIZE) $(WARNINGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/libuprobe-count.a: $(OBJECTS)
	@rm -f $@
	@$(AR) rcsT $@ $^

$(BUILD)/uprobe-count: $(MAIN) $(BUILD)/libuprobe-count.a
	@echo "  LINK $@"
	@$(CXX) $(ALL_CXXFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -o $@

# One test program for each module: `make build/unit/base && build/unit/base`.
define unit_program
$(BUILD)/unit/$(1): $(call objects_of,$(wildcard tests/unit/$(1)/*.cpp)) $(BUILD)/libuprobe-count.a
	@mkdir -p $$(@D)
	@echo "  LINK $$@"
	@$$(CXX) $$(ALL_CXXFLAGS) $$(LDFLAGS) $$^ -lgtest_main -lgtest $$(LIBRARIES) -o $$@
endef
$(foreach module,$(UNIT_MODULES),$(eval $(call unit_program,$(module))))

clean:
	rm -rf $(BUILD)

-include $(wildcard $(BUILD)/src/*/*.d $(BUILD)/tests/unit/*/*.d)
