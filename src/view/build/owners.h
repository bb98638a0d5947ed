/* Whose tree some time goes in: a thread's, a process's or a program's. Private to src/view. */
#ifndef VIEW_BUILD_OWNERS_H
#define VIEW_BUILD_OWNERS_H

#include "view/profile.h"

struct owner {
	uint32_t tree; /* the upper half of its rows' keys */
	enum row_kind kind;
	const char *name; /* borrowed; NULL for the merged tree, which has no row of its own */
	int32_t pid;
	int32_t tid;
	bool is_idle; /* its tree goes in the row of idle threads */
};

/* Both go by the profile's grouping. A program's answer holds once its row is in the tree. */
struct owner owner_of_thread(const struct profile *profile, uint32_t thread);
/* The counterpart of the owner of a row in the earlier run's tree. */
struct owner owner_of_earlier_row(const struct profile *profile, const struct row *row);

#endif
