#include "gpu/ledger_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "check.h"
#include "gpu/limit_files.h"

#define IN_ENTRY(gpu, field) (tess_ledger_size(gpu) + offsetof(struct tess_ledger_gpu, field))

static const char *const uuids[] = { "GPU-11111111-1111-1111-1111-111111111111",
                                     "MIG-ABababab-abab-abab-abab-abababababab" };

static int reader, container; /* each has its own open file description */
static struct tess_ledger_figures figures[2];
static struct tess_error err;

static int make_ledger(TESS_UNUSED void **state)
{
    if (tess_ledger_file_create("ledger", 2, 0600, &err) < 0 ||
        tess_ledger_reader_open("ledger", &reader, &err) < 0)
        return -1;
    container = open("ledger", O_RDWR);
    return container < 0;
}

static int remove_ledger(TESS_UNUSED void **state)
{
    close(reader);
    close(container);
    return unlink("ledger");
}

static void put(size_t offset, uint64_t value)
{
    assert_int_equal(pwrite(container, &value, sizeof value, (off_t)offset), sizeof value);
}

static void name_entry(uint32_t entry, uint64_t half_of_uuid)
{
    put(IN_ENTRY(entry, key), 1);
    put(IN_ENTRY(entry, uuid[0]), half_of_uuid);
    put(IN_ENTRY(entry, uuid[1]), half_of_uuid);
}

static void own_slots(off_t first, off_t count)
{
    struct flock lock = { .l_type = F_WRLCK, .l_start = first, .l_len = count };
    assert_int_equal(fcntl(container, F_OFD_SETLK, &lock), 0);
}

static void set_slots_used(uint32_t count)
{
    assert_int_equal(pwrite(container, &count, sizeof count, offsetof(struct tess_ledger, slots_used)),
                     sizeof count);
}

static int read_figures(void)
{
    memset(figures, 0xff, sizeof figures);
    return tess_ledger_reader_read(reader, uuids, 2, figures, &err);
}

static void assert_figures(size_t gpu, int64_t held, int64_t wanted, int64_t refusals, int32_t holders)
{
    assert_int_equal(figures[gpu].held_bytes, held);
    assert_int_equal(figures[gpu].wanted_bytes, wanted);
    assert_int_equal(figures[gpu].refusals, refusals);
    assert_int_equal(figures[gpu].holders, holders);
}

TEST(live_slots_are_added_up_for_the_gpu_that_their_entry_names)
{
    name_entry(0, 0xabababababababab);
    set_slots_used(4);
    own_slots(0, 2);
    own_slots(3, 1);
    put(IN_ENTRY(0, held[0]), 100);
    put(IN_ENTRY(0, held[1]), 20);
    put(IN_ENTRY(0, held[2]), 4000);
    put(IN_ENTRY(0, wanted[2]), 4000);
    put(IN_ENTRY(0, wanted[3]), 7);
    put(IN_ENTRY(0, refusals), 3);
    name_entry(1, 0x2222222222222222);
    put(IN_ENTRY(1, held[0]), 100);
    assert_int_equal(read_figures(), 0);
    assert_figures(0, 0, 0, 0, 0);
    assert_figures(1, 120, 7, 3, 2);
}

TEST(figures_at_their_largest_are_capped)
{
    name_entry(0, 0x1111111111111111);
    set_slots_used(UINT32_MAX);
    own_slots(0, TESS_LEDGER_SLOTS);
    for (size_t offset = IN_ENTRY(0, refusals); offset < tess_ledger_size(1); offset += sizeof(uint64_t))
        put(offset, UINT64_MAX);
    assert_int_equal(read_figures(), 0);
    assert_figures(0, TESS_MOST_BYTES, TESS_MOST_BYTES, TESS_MOST_BYTES, TESS_LEDGER_SLOTS);
}

TEST(a_file_that_has_grown_is_cut_back)
{
    struct stat status;
    put((size_t)1 << 32, 1);
    assert_int_equal(read_figures(), 0);
    assert_true(fstat(container, &status) == 0 && (size_t)status.st_size == tess_ledger_size(2));

    if (fallocate(container, FALLOC_FL_KEEP_SIZE, 0, 8 << 20) < 0)
        return; /* not on this file system */
    assert_int_equal(read_figures(), 0);
    assert_true(fstat(container, &status) == 0 && status.st_blocks * 512 < 2 << 20);
}

TEST(a_damaged_file_is_named_and_gives_nothing)
{
    name_entry(0, 0x1111111111111111);
    put(IN_ENTRY(0, refusals), 3);
    assert_int_equal(ftruncate(container, (off_t)tess_ledger_size(1)), 0);
    assert_true(read_figures() == -EBADMSG && strstr(err.text, "cut short"));
    assert_figures(0, 0, 0, 0, 0);
    put(0, 0);
    assert_true(read_figures() == -EBADMSG && strstr(err.text, "overwritten"));
}

TEST(only_a_regular_file_with_one_name_is_opened)
{
    int fd = -1;
    assert_int_equal(tess_ledger_reader_open("other", &fd, &err), -ENOENT);
    for (int kind = 0; kind < 4; kind++) {
        int made = kind == 0   ? symlink("ledger", "other")
                   : kind == 1 ? link("ledger", "other")
                   : kind == 2 ? mkfifo("other", 0600)
                               : mkdir("other", 0700);
        CHECK(made == 0 && tess_ledger_reader_open("other", &fd, &err) == -EINVAL && fd == -1, "kind %d",
              kind);
        assert_int_equal(kind == 3 ? rmdir("other") : unlink("other"), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(live_slots_are_added_up_for_the_gpu_that_their_entry_names,
                                        make_ledger, remove_ledger),
        cmocka_unit_test_setup_teardown(figures_at_their_largest_are_capped, make_ledger, remove_ledger),
        cmocka_unit_test_setup_teardown(a_file_that_has_grown_is_cut_back, make_ledger, remove_ledger),
        cmocka_unit_test_setup_teardown(a_damaged_file_is_named_and_gives_nothing, make_ledger,
                                        remove_ledger),
        cmocka_unit_test_setup_teardown(only_a_regular_file_with_one_name_is_opened, make_ledger,
                                        remove_ledger),
    };
    char folder[] = "/tmp/ledger_reader_test.XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) < 0)
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return rmdir(folder) < 0 || failures;
}
