/* Keeps a long-lived process small. */
#pragma once

/* Unmaps the pages of code and constants that have been touched so far. They stay in the page cache, and come
 * back on use. */
void resident_shed_code(void);
