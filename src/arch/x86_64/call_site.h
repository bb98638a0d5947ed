/* Recognising a return address. Private to this folder. */
#ifndef ARCH_X86_64_CALL_SITE_H
#define ARCH_X86_64_CALL_SITE_H

#include "binary/module.h"

/* `*target` is where a direct call goes, and otherwise 0. */
bool x86_follows_call(const struct module *module, uint64_t address, uint64_t *target);

#endif
