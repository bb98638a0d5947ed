/*
 * Keeps a target alive when somebody has saved a probe's breakpoint.
 *
 * A debugger, or a program that hooks its own function, saves the bytes that it overwrites and puts
 * them back later. If one was a probe's breakpoint, and the probe has gone by then, the process
 * dies of SIGTRAP. But as long as the kernel has the instruction registered, that byte is harmless.
 *
 * So a site gets a *cover* before it loses its probe: a registration that plants nothing. Once the
 * kernel has taken the breakpoint out, the keeper looks for signs that it was saved. Without any,
 * the cover soon goes. A tracer keeps it until that leaves. A patch keeps it for as long as the
 * code is mapped, because hooks are put in and taken out many times with the same saved bytes.
 *
 * Without multi links a registration takes a tenth of a second to close, so there a site is
 * registered only on a sign, which is looked for before and after the removal.
 *
 * For one thread.
 */
#ifndef PROBES_KEEPER_H
#define PROBES_KEEPER_H

#include "kernel/links.h"
#include "probes/probe_guard.h"
#include "probes/site.h"

/* The program is for links_register(), and negative without multi links. Both must outlive it. */
struct keeper *keeper_create(int idle_program, struct link_closer *closer);

/*
 * The first is for while the sites, all of one module, still have their link in the process. The
 * second is for just after that has been given to the closer, and no review may come between.
 */
void keeper_before_removal(struct keeper *keeper, struct probed_process *probed,
			   const site_list *sites);
void keeper_after_removal(struct keeper *keeper, struct probed_process *probed,
			  const site_list *sites);

/* Whether a site is meant to have a breakpoint now. */
struct probe_test {
	bool (*has_probe)(const void *context, uint32_t site);
	const void *context;
};

/* Looks at the covers, and closes those that are no longer needed. */
void keeper_review(struct keeper *keeper, struct probe_test test);
/* Closes the covers on code that the process no longer has, so that they hold no file. */
void keeper_follow_regions(struct keeper *keeper, const struct probed_process *probed);

#endif
