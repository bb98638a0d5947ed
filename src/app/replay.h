/* -r: the screen or a report, from a recording. It needs no root and no BPF. */
#ifndef APP_REPLAY_H
#define APP_REPLAY_H

#include "app/options.h"

int replay_run(const struct options *options, struct error *error);

#endif
