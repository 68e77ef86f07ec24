/* The library's version, and what marks a declaration as public. */
#ifndef HEADROOM_VERSION_H
#define HEADROOM_VERSION_H

#include <stdint.h>

/* major * 1000000 + minor * 1000 + patch. The major number is the soname, and rises when a structure changes.
 */
#define HR_VERSION 2000000

/* The shared library exports only what is declared between these two. */
/* clang-format off */
#ifdef __cplusplus
#define HR_BEGIN_DECLS extern "C" { _Pragma("GCC visibility push(default)")
#define HR_END_DECLS _Pragma("GCC visibility pop") }
#else
#define HR_BEGIN_DECLS _Pragma("GCC visibility push(default)")
#define HR_END_DECLS _Pragma("GCC visibility pop")
#endif
/* clang-format on */

HR_BEGIN_DECLS

/* The HR_VERSION of the library that is running, which may be later than the one compiled against. */
unsigned hr_version(void);

HR_END_DECLS

#endif
