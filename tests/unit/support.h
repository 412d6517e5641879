/* What every unit test needs: cmocka, an arena for each test, and assertions on a status. */
#ifndef LL_TESTS_SUPPORT_H
#define LL_TESTS_SUPPORT_H

#include "base/text.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

/* Fresh for each test that is listed with TEST. */
extern ll_arena *arena;

int support_setup(void **state);
int support_teardown(void **state);

#define TEST(function) cmocka_unit_test_setup_teardown(function, support_setup, support_teardown)
#define DEFINE_TEST(name) static void name(void **state __attribute__((unused)))

/* Declared not to return, so that static analysis stops where cmocka does. */
_Noreturn void support_fail(const char *file, int line, const char *message);

#define assert_ok(call) ((call) == LL_OK ? (void)0 : support_fail(__FILE__, __LINE__, ll_error()))

#define assert_contains(text, part) support_contains(__FILE__, __LINE__, (text), (part))
void support_contains(const char *file, int line, const char *text, const char *part);

#define assert_fails(call, code, part)       \
    do {                                     \
        assert_int_equal((call), (code));    \
        assert_contains(ll_error(), (part)); \
    } while (0)

#endif
