/* A runtime's own out-of-memory error in a job's output. */
#include "unit.h"
#include <headroom/output.h>
#include <string.h>

static struct hr_memory_error error_in(const char *text) {
    struct hr_memory_error error = {0};
    bool is_found = hr_memory_error_find(text, strlen(text), &error);
    assert_int_equal(is_found, error.what != NULL);
    return error;
}

static void test_a_runtime_s_memory_error_is_told_from_talk_of_one(void **state) {
    (void)state;
    struct hr_memory_error cuda =
        error_in("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has");
    assert_true(cuda.is_on_gpu && cuda.refused_bytes == 2ULL << 30);
    assert_true(error_in("Error: cannot allocate vector of size 7.5 Gb\n").refused_bytes == 15ULL << 29);
    assert_true(
        error_in("numpy.core._exceptions._ArrayMemoryError: Unable to allocate 745. GiB for").refused_bytes ==
        745ULL << 30);
    assert_string_equal(error_in("java.lang.OutOfMemoryError: Metaspace").setting, "-XX:MaxMetaspaceSize=");
    assert_non_null(error_in("Traceback\n3: MemoryError\n").what);
    assert_null(error_in("    except MemoryError:\nValueError: no\n").what);
    assert_null(error_in("java.lang.OutOfMemoryError: unable to create native thread").what);
    static const char *const reported[] = {
        "terminate called after throwing an instance of 'std::bad_alloc'\n  what():  std::bad_alloc",
        "libc++abi: terminating due to uncaught exception of type std::bad_alloc: std::bad_alloc",
        "Error: std::bad_alloc",
        "Exception in thread \"pool 1\" java.lang.OutOfMemoryError: Java heap space\r\n",
        "Caused by: java.lang.OutOfMemoryError: Java heap space: failed reallocation",
        "[rank0]: torch.OutOfMemoryError: CUDA out of memory. Tried",
        "[1,0]<stderr>:MemoryError",
        " 12: memory allocation of 800 bytes failed",
        "2024-03-01 10:00:00.1: E driver.cc:9] failed: CUDA_ERROR_OUT_OF_MEMORY: out of memory",
        "\033[1;35mMemoryError\033[0m",
        "Error in matrix(0, n, n) : \n  cannot allocate vector of size 7.5 Gb",
        "fatal error: runtime: out of memory",
        "Out of memory!"};
    static const char *const quoted[] = {
        "headroom: line 3 (std::bad_alloc) failed",
        "a.cc:3:9: error: no matching function for call to 'std::bad_alloc::bad_alloc(int)'",
        "    3 |   throw std::bad_alloc(1);",
        "a.o: undefined reference to `vtable for std::bad_alloc'",
        "    std::bad_alloc",
        "Tip: java.lang.OutOfMemoryError: Java heap space",
        "If you see java.lang.OutOfMemoryError: Java heap space, raise -Xmx",
        "java.lang.OutOfMemoryError: Java heap space means that the heap is too small",
        "Hint: on \"CUDA out of memory\", lower the batch size",
        "Out of memory errors can be avoided with --chunks",
        "    if \"JavaScript heap out of memory\" in text:"};
    for (size_t i = 0; i < sizeof reported / sizeof *reported; i++)
        if (!error_in(reported[i]).what)
            fail_msg("missed: %s", reported[i]);
    for (size_t i = 0; i < sizeof quoted / sizeof *quoted; i++)
        if (error_in(quoted[i]).what)
            fail_msg("taken for an error: %s", quoted[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_runtime_s_memory_error_is_told_from_talk_of_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
