#ifndef BASE_SYSTEM_INVOKER_H
#define BASE_SYSTEM_INVOKER_H

#include <stdbool.h>
#include <sys/types.h>

/* The user behind sudo. */
struct invoker {
	uid_t uid;
	gid_t gid;
};

/* False unless proftop runs under sudo. */
bool invoker_find(struct invoker *invoker);

#endif
