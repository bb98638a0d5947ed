/* Where most of a tree's time is spent. */
#ifndef UI_WIDGETS_HOTTEST_PATH_H
#define UI_WIDGETS_HOTTEST_PATH_H

#include "ui/widgets/browser.h"

/*
 * Steps to the heaviest callee for as long as that has more time than its caller's own, and a
 * twentieth of the first row's. It starts at the row that the user has chosen, or at the top if
 * that leads nowhere. NULL if there are no rows.
 */
const struct row *hottest_path_end(const struct browser *browser);

#endif
