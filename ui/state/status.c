#include "ui/state/status.h"

#include "base/memory.h"
#include "base/text.h"

struct status {
	char *texts[STATUS_KINDS];
};

struct status *status_create(void)
{
	return NEW(struct status);
}

void status_destroy(struct status *status)
{
	for (int kind = 0; kind < STATUS_KINDS; kind++)
		free(status->texts[kind]);
	free(status);
}

void status_set(struct status *status, enum status_kind kind, const char *text)
{
	free(status->texts[kind]);
	status->texts[kind] = *text ? text_clean(text) : NULL;
}

const char *status_get(const struct status *status, enum status_kind kind)
{
	return status->texts[kind];
}
