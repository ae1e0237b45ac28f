/* bench-clients URL CLIENTS SECONDS PAUSE_MS TARGET_MS [HEADER...] - many clients' latency
 *
 * Each client keeps its connection, and asks again after a random pause of about PAUSE_MS. A reply
 * counts until its last byte; unpacking it is the client's affair, and is left out. It exits
 * with 1 unless every request succeeds and p99 is under TARGET_MS.
 */
#include <curl/curl.h>
#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

typedef struct {
    const char *url;
    struct curl_slist *headers;
    int64_t until_us;
    int pause_us;
    GMutex lock;
    GArray *times_us;
    int64_t bytes, failures;
} Load;

/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl's signature */
static size_t count(char *data G_GNUC_UNUSED, size_t size, size_t items, void *bytes)
{
    *(int64_t *)bytes += (int64_t)(size * items);
    return size * items;
}

static void *client(void *arg)
{
    Load *load = arg;
    CURL *curl = curl_easy_init();
    int64_t bytes = 0;

    curl_easy_setopt(curl, CURLOPT_URL, load->url);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, load->headers);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 256L << 10);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, count);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &bytes);
    while (g_get_monotonic_time() < load->until_us) {
        g_usleep(g_random_int_range(0, 2 * load->pause_us + 1));

        int64_t began_us = g_get_monotonic_time();
        CURLcode code = curl_easy_perform(curl);
        int64_t took_us = g_get_monotonic_time() - began_us;

        g_mutex_lock(&load->lock);
        g_array_append_val(load->times_us, took_us);
        load->failures += code != CURLE_OK;
        load->bytes += bytes;
        bytes = 0;
        g_mutex_unlock(&load->lock);
    }
    curl_easy_cleanup(curl);
    return NULL;
}

static int ascending(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static double percentile_ms(const GArray *times_us, unsigned percent)
{
    size_t rank = (size_t)(times_us->len - 1) * percent / 100;

    return (double)g_array_index(times_us, int64_t, rank) / 1000;
}

int main(int argc, char **argv)
{
    guint64 clients = 0, seconds = 0, pause_ms = 0, target_ms = 0;

    if (argc < 6 || !g_ascii_string_to_unsigned(argv[2], 10, 1, 1000, &clients, NULL) ||
        !g_ascii_string_to_unsigned(argv[3], 10, 1, 3600, &seconds, NULL) ||
        !g_ascii_string_to_unsigned(argv[4], 10, 0, 60000, &pause_ms, NULL) ||
        !g_ascii_string_to_unsigned(argv[5], 10, 1, 60000, &target_ms, NULL)) {
        fputs("usage: bench-clients URL CLIENTS SECONDS PAUSE_MS TARGET_MS [HEADER...]\n", stderr);
        return 2;
    }
    Load load = {.url = argv[1],
                 .until_us = g_get_monotonic_time() + (int64_t)seconds * G_USEC_PER_SEC,
                 .pause_us = (int)pause_ms * 1000,
                 .times_us = g_array_new(FALSE, FALSE, sizeof(int64_t))};
    g_autofree GThread **threads = g_new(GThread *, clients);

    curl_global_init(CURL_GLOBAL_DEFAULT);
    for (int i = 6; i < argc; i++)
        load.headers = curl_slist_append(load.headers, argv[i]);
    for (guint64 i = 0; i < clients; i++)
        threads[i] = g_thread_new("client", client, &load);
    for (guint64 i = 0; i < clients; i++)
        g_thread_join(threads[i]);
    g_array_sort(load.times_us, ascending);

    bool met = load.failures == 0 && percentile_ms(load.times_us, 99) < (double)target_ms;

    printf("%7u requests %4d failed %6d kB each   p50 %6.1f   p99 %6.1f   max %6.1f ms"
           "   p99 under %d ms: %s\n",
           load.times_us->len, (int)load.failures, (int)(load.bytes / load.times_us->len / 1000),
           percentile_ms(load.times_us, 50), percentile_ms(load.times_us, 99),
           percentile_ms(load.times_us, 100), (int)target_ms, met ? "met" : "MISSED");
    g_array_unref(load.times_us);
    curl_slist_free_all(load.headers);
    return !met;
}
