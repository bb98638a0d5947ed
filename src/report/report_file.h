/* Files that reports go to. A report never replaces a recording. NULL is standard output. */
#ifndef REPORT_REPORT_FILE_H
#define REPORT_REPORT_FILE_H

#include "report/report.h"

int report_file_check(const char *path, struct error *error);
/* Checks, opens, writes and closes it. */
int report_file_write(const char *path, const struct format *format, struct history *history,
		      const struct report_options *options, struct error *error);

#endif
