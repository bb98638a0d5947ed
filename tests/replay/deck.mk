# Included by tests/tests.mk: how the tape deck is built and used. README.md explains tapes.

DECK_SOURCES := $(wildcard tests/replay/*.c)
TAPPED := main $(shell sed -n 's/^TAPPED(\(.*\));/\1/p' $(DECK_SOURCES))

$(DECK): $(DECK_SOURCES:%.c=$(BUILD)/%.o) $(MAIN) $(LIBRARY)
	$(call link,$(TAPPED:%=-Xlinker --wrap=%))

# The deck reads its own types from this file's DWARF, whatever CFLAGS says.
$(BUILD)/tests/replay/layouts.o: ALL_CFLAGS += -g2 -gno-split-dwarf -fno-lto

TAPING := PYTEST_PLUGINS=taping PYTHONPATH=$(abspath tests/support)
ifneq ($(TAPES),)
$(foreach setting,$(TAPING),$(eval export $(setting)))
endif

.PHONY: fixture fixtures

fixture: $(DECK)
	$(if $(and $(TAPE),$(NAME)),,$(error usage: make fixture TAPE=FILE NAME=NAME))
	$(Q)$(DECK) fixture '$(TAPE)' 'tests/replay/fixtures/$(NAME).tape.xz'

# Stacks on a tape hold parts of the environment, and a report has the host's name.
fixtures: can-trace $(DECK)
	$(Q)env -i PATH=/usr/bin:/bin:/usr/sbin:/sbin PYTHONDONTWRITEBYTECODE=1 $(TAPING) \
		unshare --uts sh -c 'echo tape >/proc/sys/kernel/hostname && $(LIVE) \
		tests/replay/retape.py $(if $(NAME),-k "[$(NAME)]")'
