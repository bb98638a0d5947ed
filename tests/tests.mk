# Included by the Makefile: the targets that check and measure proftop.

PYTHON ?= /usr/bin/python3
export PYTHONDONTWRITEBYTECODE := 1

BENCH_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/bench/*.c))

$(BUILD)/tests/bench/%: $(BUILD)/tests/bench/%.o $(LIBRARY)
	$(call say,LINK)
	$(Q)$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ -Wl,--as-needed $(LIBS)

# The workloads' functions are global so that the compiler keeps them whole.
$(BUILD)/tests/bench/loads.o: WARNINGS += -Wno-missing-prototypes

bench: all $(BENCH_PROGRAMS)
	$(Q)PYTHONPATH=tests/live $(PYTHON) tests/bench/bench.py $(BENCH)
