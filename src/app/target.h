/* Getting hold of the process to profile: finding it, or launching it. */
#ifndef APP_TARGET_H
#define APP_TARGET_H

#include "app/session.h"

/* Threads and links take a descriptor each. Returns the limit as it was. */
struct rlimit target_raise_file_limit(void);

int target_find(const char *text, struct process *process, struct error *error);

/* Starts the command, and holds it just after its exec. */
int target_launch(struct session *session, struct error *error);
/* Loads the modules. A command first runs to its entry point, so that its libraries are mapped. */
void target_load(struct session *session);
/* Reads the mappings again, and passes any warnings on. Returns whether they changed. */
bool target_refresh(struct session *session);
/* The main module's file name, or "". Before the scout starts. */
const char *target_program_name(const struct session *session);

/* Says why the screen will stay empty, where that can be told in advance. */
void target_warn_of_oddities(struct session *session);

#endif
