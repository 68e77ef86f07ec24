/* Files with a header line and a row a line: separated by bars, tabs, commas, semicolons or spaces, or in
 * columns of fixed width. The names in the header tell whose table it is. */
#pragma once

#include "history/import/row.h"

/* Returns 1 if `header` is no known header, else the result of reading the rest of the file. */
int table_read(struct import *import, char *header);
