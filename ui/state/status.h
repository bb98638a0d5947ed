/* The texts for the line above the key hints. */
#ifndef UI_STATE_STATUS_H
#define UI_STATE_STATUS_H

enum status_kind {
	STATUS_MESSAGE,	 /* lasts until the next key */
	STATUS_PROGRESS, /* of work in the background */
	STATUS_ENDING,	 /* how the target ended; once set, the figures are final */
	STATUS_KINDS
};

struct status;

struct status *status_create(void);
void status_destroy(struct status *status);
/* Keeps a copy that is safe for a terminal. "" removes the text. */
void status_set(struct status *status, enum status_kind kind, const char *text);
/* NULL if there is none. */
const char *status_get(const struct status *status, enum status_kind kind);

#endif
