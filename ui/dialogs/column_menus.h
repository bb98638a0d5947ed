/* The two menus of a sheet's columns: which to sort by, and which to show. */
#ifndef UI_DIALOGS_COLUMN_MENUS_H
#define UI_DIALOGS_COLUMN_MENUS_H

#include "ui/dialogs/dialog.h"
#include "ui/widgets/sheet.h"

struct dialog *column_menu_for_sorting(struct sheet *sheet);
struct dialog *column_menu_for_showing(struct sheet *sheet);

#endif
