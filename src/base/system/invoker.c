#include "base/system/invoker.h"

#include <stdlib.h>
#include <unistd.h>

static bool read_id(const char *variable, unsigned *id)
{
	const char *text = getenv(variable);
	char *end;

	if (!text || !*text)
		return false;
	*id = (unsigned)strtoul(text, &end, 10);
	return !*end;
}

bool invoker_find(struct invoker *invoker)
{
	return geteuid() == 0 && read_id("SUDO_UID", &invoker->uid) &&
	       read_id("SUDO_GID", &invoker->gid) && invoker->uid != 0;
}
