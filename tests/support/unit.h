// cmocka, with the headers that it needs first. Include it after dwell's own.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#undef fail // Both define one. Tests use cmocka's.

#include <cmocka.h>
