/* The clock that time limits go by, which is never set back. */
#ifndef LL_BASE_STEADY_H
#define LL_BASE_STEADY_H

#include <stdint.h>

uint64_t ll_steady_ms(void);

#endif
