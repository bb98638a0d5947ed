/*
 * Measures what probes and samples cost. That differs between CPUs, hypervisors and kernels, and
 * drifts with load, so proftop keeps measuring it on itself. For one thread at a time.
 */
#ifndef KERNEL_CALIBRATION_H
#define KERNEL_CALIBRATION_H

#include "kernel/links.h"
#include "model/costs.h"

struct calibration;

/* Probes a function of proftop's own and takes the first measurement. NULL on failure. */
struct calibration *calibration_open(const struct kernel *kernel, struct link_closer *closer,
				     struct error *error);
void calibration_close(struct calibration *calibration);

/* If it is worth its cost, measures again and moves the costs towards the result. */
void calibration_refresh(struct calibration *calibration);
const struct costs *calibration_costs(const struct calibration *calibration);

#endif
