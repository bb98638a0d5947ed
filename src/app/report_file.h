#ifndef APP_REPORT_FILE_H
#define APP_REPORT_FILE_H

#include "base/output.h"

/* As output_open(), but it refuses to replace a recording. */
int report_file_open(struct output *output, const char *path, struct error *error);

#endif
