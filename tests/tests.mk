# Included by the Makefile: the targets that try out, check and measure proftop.

PYTHON ?= /usr/bin/python3
FUZZ_OPTIONS ?= -seed=1 -runs=10000
export KERNELS ?= 6.1 6.12 6.18
export PYTHONDONTWRITEBYTECODE := 1

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c tests/unit/*/test_*.c))
UNIT_HELPERS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/unit/support/*.c))
FUZZ_TARGETS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/*.c))
BENCH_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/bench/*.c))
DECK := $(BUILD)/tests/replay/deck
# Programs to be traced. Their functions are global so that the compiler keeps them whole.
TARGET_SOURCES := $(wildcard tests/programs/*.c tests/programs/*/*.c) tests/bench/loads.c
TEST_SOURCES := $(filter-out $(TARGET_SOURCES),$(wildcard tests/*/*.c tests/*/*/*.c))
SCRIPTS := .ci/run .ci/install-packages .ci/install-conda-programs tests/fuzz/run \
	tests/support/under-sanitizer tests/kernels/run tests/kernels/init tests/bare/run \
	ui/completion/proftop.bash
PARALLEL = --no-print-directory $(if $(V),,-s) $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
QUICK_FLAGS := -Og -g1
FUZZ_FLAGS := -O1 -g -fsanitize=fuzzer-no-link

# Live tests spend much of their time waiting, so more of them run at once than there are CPUs.
WORKERS ?= $(shell echo $$(( $$(nproc) < 4 ? 2 * $$(nproc) : 8 )))
RUN_PYTEST = $(PYTHON) -m pytest -q -rsfE
LIVE = PROFTOP=$(abspath $(BUILD))/proftop $(RUN_PYTEST)
LIVE_FOLDERS := tests/live tests/replay

.PHONY: demo picture test test-full test-rest as-root can-trace test-unit test-live test-live-full \
	test-sanitized thread-build test-threads test-fuzz fuzzers test-kernels test-bare test-inference \
	bench lint lint-layout lint-text format

demo: deps
	$(Q)$(MAKE) $(PARALLEL) all $(BUILD)/tests/programs/demo
	$(Q)$(BUILD)/tests/programs/demo >/dev/null & demo=$$!; trap 'kill $$demo' EXIT; trap : INT; \
		if [ -t 0 ] && [ -t 1 ]; then $(BUILD)/proftop -p $$demo; \
		else $(BUILD)/proftop -p $$demo -T 3; fi

picture: all
	$(Q)PROFTOP=$(abspath $(BUILD))/proftop PYTHONPATH=tests/support $(PYTHON) \
		tests/picture/picture.py man/screen.svg

# The live tests start as soon as proftop is linked, and the unit tests are built beside them.
test: as-root
	$(Q).ci/install-packages build test
	$(Q)$(MAKE) $(PARALLEL) can-trace $(DECK)
	$(Q)$(MAKE) $(PARALLEL) --assume-old=can-trace test-live test-unit

test-full: test
	$(Q)$(MAKE) $(PARALLEL) test-rest

# What test-full adds to test. No test judges speed, so all can share the machine.
test-rest: as-root
	$(Q).ci/install-packages build test full kernels bare
	$(Q).ci/install-conda-programs full
	$(Q)$(MAKE) $(PARALLEL) can-trace
	$(Q)$(MAKE) $(PARALLEL) --output-sync test-live-full test-kernels test-fuzz test-sanitized \
		test-threads test-bare

as-root:
	$(Q)[ "$$(id -u)" = 0 ] || { echo 'Tracing needs root; run this again with sudo.' >&2; exit 1; }

can-trace: all
	$(Q)said=$$($(BUILD)/proftop -b -- true 2>&1) || \
		{ printf '%s\n' 'Nothing can be traced here, so the tests cannot run:' "$$said" >&2; exit 1; }

# Each further build is spared the time that -O2 takes.
test-sanitized:
	$(Q)$(MAKE) $(PARALLEL) test-unit SANITIZE=1 CFLAGS='$(QUICK_FLAGS)'

thread-build:
	$(Q)$(MAKE) $(PARALLEL) all SANITIZE=thread BUILD=build/thread CFLAGS='$(QUICK_FLAGS)'

# Only a program that fails is heard, because the live tests print to the same terminal.
test-unit: $(UNIT_TESTS)
	$(Q)for test in $^; do $$test >$$test.log 2>&1 || { cat $$test.log; exit 1; }; done
	$(Q)echo "$$(cat $(^:=.log) | grep -c '^\[ *OK \]') unit tests passed in $(BUILD)"

test-live: can-trace $(DECK)
	$(Q)$(LIVE) -n $(WORKERS) -m 'not full' --only-test-packages $(LIVE_FOLDERS) $(PYTEST)

test-live-full: can-trace $(DECK)
	$(Q)$(LIVE) -n $(WORKERS) -m full $(LIVE_FOLDERS) $(PYTEST)

test-live-%: can-trace $(DECK)
	$(Q)$(LIVE) $(wildcard tests/live/*/test_$*.py) $(PYTEST)

test-inference:
	$(Q).ci/install-packages build test
	$(Q).ci/install-conda-programs inference
	$(Q)$(MAKE) $(PARALLEL) all
	$(Q)$(LIVE) -s tests/live/inference_recipes.py $(PYTEST)

RACES := $(abspath build/thread/races)

# Reports go to files, because some tests hide proftop's messages or never see its exit status.
test-threads: thread-build
	$(Q)rm -rf $(RACES) && mkdir $(RACES)
	$(Q)SANITIZED=$(abspath build/thread/proftop) PROFTOP=$(abspath tests/support/under-sanitizer) \
		TSAN_OPTIONS="log_path='$(RACES)/report'" \
		$(RUN_PYTEST) -m threads tests/live $(PYTEST); status=$$?; \
		for report in $(RACES)/*; do \
			if [ -e "$$report" ]; then cat "$$report"; status=1; fi; \
		done; exit $$status

test-fuzz:
	$(Q)$(MAKE) $(PARALLEL) fuzzers BUILD=build/fuzz CC=$(CLANG) SANITIZE=1 CFLAGS='$(FUZZ_FLAGS)'
	$(Q)tests/fuzz/run build/fuzz $(FUZZ_OPTIONS)

fuzzers: $(FUZZ_TARGETS)

test-kernels:
	$(Q).ci/install-packages build test kernels
	$(Q)$(MAKE) $(PARALLEL) all
	$(Q)tests/kernels/run $(BUILD) $(KERNELS)
	$(Q)KERNEL_RESULTS=$(BUILD)/tests/kernels $(RUN_PYTEST) tests/kernels

test-bare: as-root
	$(Q).ci/install-packages bare
	$(Q)tests/bare/run $(BUILD)/tests/bare $(BARE)

bench: as-root
	$(Q).ci/install-packages build test full kernels bench
	$(Q).ci/install-conda-programs full
	$(Q)$(MAKE) $(PARALLEL) can-trace $(DECK) $(BENCH_PROGRAMS)
	$(Q)PROFTOP=$(abspath $(BUILD))/proftop PYTHONPATH=tests/support $(PYTHON) \
		tests/bench/bench.py $(BENCH)

$(UNIT_TESTS): %: %.o $(UNIT_HELPERS) $(LIBRARY)
	$(call link,-lcmocka)

include tests/replay/deck.mk

$(FUZZ_TARGETS): %: %.o $(LIBRARY)
	$(call link,-fsanitize=fuzzer)

$(BENCH_PROGRAMS) $(BUILD)/tests/programs/demo: %: %.o $(LIBRARY)
	$(call link,-Xlinker --as-needed)

$(TARGET_SOURCES:%.c=$(BUILD)/%.o): WARNINGS += -Wno-missing-prototypes
$(BUILD)/tests/programs/teams.o: WARNINGS += -Wno-unknown-pragmas

C_FILES = $(shell find bpf src ui tests -name "*.[ch]" -o -name "*.cc")
PYTHON_HELPERS = $(filter-out $(wildcard tests/*/test_*.py),$(wildcard tests/*/*.py))
# A file is analysed again only when its object file is, so after a change lint is quick.
TIDIED := $(patsubst %.c,$(BUILD)/%.tidy,$(SOURCES) $(TEST_SOURCES) $(TARGET_SOURCES))
# How far the analyser follows each function's paths. Its own limit, 225000, takes six times as long.
TIDY_NODES ?= 35000
TIDY = clang-tidy --quiet $1 -- -fno-caret-diagnostics \
	-Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES)

format:
	$(Q)clang-format -i $(C_FILES)

lint-layout: $(OBJECTS)
	$(Q)$(RUN_PYTEST) tests/layout
	$(Q)$(PYTHON) tests/layout/layout.py $(BUILD) $(OBJECTS)

$(BUILD)/%.tidy: %.c $(BUILD)/%.o .clang-tidy
	$(Q)$(call TIDY,$<) $(ALL_CPPFLAGS) -std=gnu11 && touch $@

$(BUILD)/%.tidy: %.cc .clang-tidy
	$(Q)$(call TIDY,$<) -std=gnu++20 && mkdir -p $(@D) && touch $@

$(BUILD)/bpf.tidy: $(BUILD)/proftop.bpf.o .clang-tidy
	$(Q)$(call TIDY,bpf/proftop.bpf.c) $(BPF_FLAGS) && touch $@

lint: lint-text lint-layout $(TIDIED) $(patsubst %.cc,$(BUILD)/%.tidy,$(filter %.cc,$(C_FILES))) \
	$(BUILD)/bpf.tidy

# Which other manuals this machine has, and lines of up to 100 columns.
MANUAL_NOISE := referenced manual not found|mandoc\.db|:([89][0-9]|100): STYLE: input text line
lint-text:
	$(Q)clang-format --dry-run --Werror $(C_FILES)
	$(Q)stdbuf -oL mandoc -Tlint man/*.[157] 2>&1 | { ! grep -Ev '$(MANUAL_NOISE)'; }
	$(Q)shellcheck $(SCRIPTS)
	$(Q)$(PYTHON) -m flake8 tests
	$(Q)MYPYPATH=tests/support $(PYTHON) -m mypy --strict --ignore-missing-imports \
		--cache-dir $(BUILD)/mypy $(PYTHON_HELPERS)

-include $(patsubst %.c,$(BUILD)/%.d,$(TEST_SOURCES) $(TARGET_SOURCES))
