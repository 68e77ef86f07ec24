/* Files that name each value: a JSON object a line, or blocks with a key and its value on each line. */
#pragma once

#include "history/import/row.h"

/* Both return 1 if the line starts no known format, else the result of reading the file from there. */
int keyed_read_objects(struct import *import, char *line);
int keyed_read_blocks(struct import *import, char *line);
