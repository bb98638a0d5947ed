#include "ui/widgets/text_field.h"

#include <string.h>

#include "base/text.h"
#include "ui/terminal/input.h"

#define MAX_CHARACTER_BYTES 4

static bool continues_character(char byte)
{
	return (byte & 0xc0) == 0x80;
}

bool text_field_edit(struct text_field *field, uint32_t key)
{
	size_t length = strlen(field->text);

	if (key == INPUT_BACKSPACE) {
		while (length && continues_character(field->text[--length]))
			continue;
	} else if (key == INPUT_CONTROL('U') || key == INPUT_CONTROL('W')) {
		length = 0;
	} else if (input_is_printable(key) &&
		   length + MAX_CHARACTER_BYTES + 1 < sizeof(field->text)) {
		length += text_encode(key, field->text + length);
	} else {
		return false;
	}
	field->text[length] = '\0';
	return true;
}

void text_field_draw(const struct text_field *field, struct pen *pen, const char *label)
{
	pen_print(pen, STRONG, "%s: ", label);
	pen_put_fitted(pen, PLAIN, pen->end - pen->x - 1, field->text);
	pen_put(pen, SELECTED, " ");
}
