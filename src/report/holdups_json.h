/* The items of the JSON report's "stalls" and "blockers". Private to src/report. */
#ifndef REPORT_HOLDUPS_JSON_H
#define REPORT_HOLDUPS_JSON_H

#include <jansson.h>

#include "view/profile.h"

/* The names on a node's path, outermost first. */
json_t *json_of_path(const struct catalog *catalog, uint32_t node);
json_t *json_of_stall(const struct catalog *catalog, const struct stall *stall);
json_t *json_of_blocker(const struct catalog *catalog, const struct blocker_row *row);

#endif
