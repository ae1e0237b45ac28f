/* Bytes into text, for the command line and for the agent; and text into what is safe to show. */
#include "agent/capture.h"
#include "common/file.h"
#include "fuzz/fuzz.h"

enum { MAX_BYTES = 1000, LINE_CHARS = 20 };

static void expect_tidy(const char *text)
{
    g_assert_true(g_utf8_validate(text, -1, NULL));
    g_assert_null(strchr(text, '\r'));
}

bool fuzz_encoding(Input input)
{
    Error *err = NULL;
    g_autofree char *text = file_read_text(input_path(input), MAX_BYTES, &err);
    g_autofree char *captured = capture_decode(input.text, input.length);
    g_autofree char *line = text_line(input.text, LINE_CHARS);

    expect_tidy(captured);
    expect_line(line);
    g_assert_cmpint(g_utf8_strlen(line, -1), <=, LINE_CHARS);
    text_nearest(input.text, (const char *[]){"scheduler", "", line, NULL});
    if (!expect_outcome(text, &err))
        return false;
    g_assert_cmpuint(input.length, <=, MAX_BYTES);
    expect_tidy(text);
    return true;
}
