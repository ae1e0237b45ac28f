#include "common/file.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BYTES(literal) literal, sizeof(literal) - 1

static char *read_back(const char *bytes, size_t length, size_t max_bytes, Error **err)
{
    g_autofree char *path = NULL;
    int fd = g_file_open_tmp(NULL, &path, NULL);

    g_assert_cmpint(write(fd, bytes, length), ==, length);
    close(fd);

    char *text = file_read_text(path, max_bytes, err);

    unlink(path);
    return text;
}

static void test_spellings(void)
{
    static const struct {
        const char *bytes;
        size_t length;
    } cases[] = {
        {BYTES("x€\ny\n")},
        {BYTES("\xef\xbb\xbfx€\r\ny\r\n")},
        {BYTES("x€\ry\r\r\n\x1a")},
        {BYTES("x\x80\ny\n")},
        {BYTES("\xff\xfex\0\xac\x20\r\0\n\0y\0\n\0")},
        {BYTES("\xfe\xff\0x\x20\xac\0\n\0y\0\n")},
        {BYTES("x\0\xac\x20\n\0y\0\n\0")},
        {BYTES("\0x\x20\xac\0\n\0y\0\n")},
        {BYTES("\xff\xfe\0\0x\0\0\0\xac\x20\0\0\n\0\0\0y\0\0\0\n\0\0\0")},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = read_back(cases[i].bytes, cases[i].length, 100, NULL);

        g_assert_cmpstr(text, ==, "x€\ny\n");
    }
}

static void test_not_text(void)
{
    g_autoptr(Error) err = NULL;

    g_assert_null(read_back(BYTES("name\0rest"), 100, &err));
    g_assert_nonnull(strstr(err->cause, "not a text file"));
    g_assert_null(read_back(BYTES("\xff\xfex\0y"), 100, NULL));
}

static void test_limit(void)
{
    g_autoptr(Error) err = NULL;
    g_autofree char *empty = read_back(BYTES(""), 4, NULL);
    g_autofree char *full = read_back(BYTES("1234"), 4, NULL);

    g_assert_cmpstr(empty, ==, "");
    g_assert_cmpstr(full, ==, "1234");
    g_assert_null(read_back(BYTES("12345"), 4, NULL));
    g_assert_null(file_read_text("/dev/zero", 1 << 20, &err));
    g_assert_nonnull(strstr(err->cause, "larger than"));
}

static void test_unreadable(void)
{
    static const char *const paths[] = {SOURCE_DIR "/no-such-file", SOURCE_DIR "/tests"};

    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_autoptr(Error) err = NULL;

        g_assert_null(file_read_text(paths[i], 100, &err));
        g_assert_cmpint(err->kind, ==, ERR_INVALID);
        g_assert_nonnull(strstr(err->cause, paths[i]));
    }
}

static void test_standard_input(void)
{
    int ends[2];

    g_assert_cmpint(pipe(ends), ==, 0);
    g_assert_cmpint(write(ends[1], BYTES("piped\r\n")), >, 0);
    close(ends[1]);
    dup2(ends[0], STDIN_FILENO);

    g_assert_null(file_read_regular("-", 100, NULL));

    g_autofree char *text = file_read_text("-", 100, NULL);

    g_assert_cmpstr(text, ==, "piped\n");
}

static void test_only_regular(void)
{
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(folder, "pipe", NULL);
    g_autoptr(Error) err = NULL;

    g_assert_cmpint(mkfifo(path, 0600), ==, 0);
    g_assert_null(file_read_regular(path, 100, &err));
    g_assert_true(g_str_has_suffix(err->cause, "and not a file"));
    unlink(path);
    g_assert_true(g_file_set_contents(path, "a\r\n", -1, NULL));

    g_autofree char *text = file_read_regular(path, 100, NULL);

    g_assert_cmpstr(text, ==, "a\n");
    unlink(path);
    rmdir(folder);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/file/every-encoding-gives-the-same-text", test_spellings);
    g_test_add_func("/file/refuses-what-is-not-text", test_not_text);
    g_test_add_func("/file/stops-at-its-limit", test_limit);
    g_test_add_func("/file/names-what-it-cannot-read", test_unreadable);
    g_test_add_func("/file/a-dash-is-standard-input", test_standard_input);
    g_test_add_func("/file/the-daemon-waits-for-no-pipe", test_only_regular);
    return g_test_run();
}
